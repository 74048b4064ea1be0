"""S = -sum w phi phi + sum (a phi^2 + b phi^4 + r phi), with a coupling on every link and site.

These are equations 3 and 4 of D. Bachtis, "Machine learning with quantum field theories". SciPy is imported
where it is used, so that a command can list this model's options without it.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from latticebench.errors import InputError
from latticebench.sampling.lattice import DIAGONAL, NEAREST, SHORTEST_SIDE, Lattice, Shape
from latticebench.statistics.autocorrelation import Floats

LARGEST = 1e12  # Couplings and fields are float32 in the kernels.
DENSE_SITES = 100


@dataclass(frozen=True, eq=False)
class Action:
    """Calling an action on fields[sample, site] gives S for each. Sites are numbered row by row."""

    links: Floats
    """[2 or 4, rows, columns]: w from each site to the right, down, and then along the two diagonals."""
    a: Floats
    b: Floats
    r: Floats

    @classmethod
    def uniform(cls, shape: Shape, w: float, a: float, b: float, diagonal: float = 0.0) -> Self:
        ones = np.ones(shape)
        weights = [w, w, diagonal, diagonal] if diagonal else [w, w]
        return cls(np.multiply.outer(weights, ones), a * ones, b * ones, 0 * ones)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        """Read the arrays of couplings.npz."""
        amiss = set(arrays) - {"w", "w_diagonal", "a", "b", "r"} or {"w", "a", "b"} - set(arrays)
        if amiss:
            raise InputError(
                f"couplings are w, a and b, and optionally r and w_diagonal: see {sorted(amiss)}"
            )
        given = {name: np.asarray(array, np.float64) for name, array in arrays.items()}
        shape = given["a"].shape
        for name, array in given.items():
            expected = (2, *shape) if name.startswith("w") else shape
            if len(shape) != 2 or min(shape) < SHORTEST_SIDE or array.shape != expected:
                raise InputError(
                    f"{name} has the shape {array.shape}: links are [2, rows, columns] and sites "
                    f"[rows, columns], with each side from {SHORTEST_SIDE}"
                )
        links = np.concatenate([given[name] for name in ("w", "w_diagonal") if name in given])
        return cls(links, given["a"], given["b"], given.get("r", np.zeros(shape)))

    def arrays(self) -> dict[str, Floats]:
        diagonal = {"w_diagonal": self.links[2:]} if len(self.links) > 2 else {}
        return {"w": self.links[:2], "a": self.a, "b": self.b, "r": self.r, **diagonal}

    @property
    def sites(self) -> int:
        return self.a.size

    @property
    def lattice(self) -> Lattice:
        return Lattice(self.a.shape, (NEAREST + DIAGONAL)[: len(self.links)])

    @cached_property
    def reversible(self) -> bool:
        """Whether reversing the whole field leaves the action as it is."""
        return not self.r.any()

    @cached_property
    def site_mean(self) -> Floats:
        """A product with this averages over the sites, several times faster than `mean` on short rows."""
        return np.full(self.sites, 1 / self.sites)

    @cached_property
    def digest(self) -> str:
        arrays = self.links, self.a, self.b, self.r
        return hashlib.sha256(b"".join((array + 0.0).tobytes() for array in arrays)).hexdigest()

    @cached_property
    def forward(self) -> NDArray[np.int64]:
        """[link, site]: the site at the far end of each link."""
        return np.ascontiguousarray(self.lattice.tables.neighbours.T[: len(self.links)], np.int64)

    @cached_property
    def hopping(self) -> Any:
        """The symmetric matrix of the w, which gives the weighted sum of each site's neighbours."""
        from scipy.sparse import coo_array

        ends = np.tile(np.arange(self.sites), len(self.links)), self.forward.ravel()
        half = coo_array((self.links.ravel(), ends), shape=(self.sites, self.sites))
        return (half + half.T).toarray() if self.sites <= DENSE_SITES else (half + half.T).tocsr()

    def quadratic_form(self) -> Any:
        """Return the sparse matrix Q of the part (1/2) phi Q phi."""
        from scipy.sparse import coo_array, diags_array

        return (diags_array(2 * self.a.ravel()) - coo_array(self.hopping)).tocsc()

    def __call__(self, fields: Floats) -> Floats:
        squares = fields * fields
        pairs = np.einsum("si,si->s", fields, fields @ self.hopping)
        return (
            squares @ self.a.ravel()
            + (squares * squares) @ self.b.ravel()
            + fields @ self.r.ravel()
            - pairs / 2
        )

    def gradient(self, fields: Floats) -> Floats:
        return (
            fields * (2 * self.a.ravel() + 4 * self.b.ravel() * fields**2)
            + self.r.ravel()
            - fields @ self.hopping
        )

    def towards(self, other: "Action", share: float) -> "Action":
        """Return (1 - share) S + share S', which can be normalised if both can."""
        count = max(len(self.links), len(other.links))

        def couplings(action: Action) -> list[Floats]:
            links = np.pad(action.links, [(0, count - len(action.links)), (0, 0), (0, 0)])
            return [links, action.a, action.b, action.r]

        pairs = zip(couplings(self), couplings(other), strict=True)
        return Action(*((1 - share) * ours + share * theirs for ours, theirs in pairs))

    def require_normalisable(self) -> Self:
        if not all((np.abs(array) <= LARGEST).all() for array in self.arrays().values()):
            raise InputError(f"every coupling should be a finite number within {LARGEST:g} of zero")
        if (self.b < 0).any():
            raise InputError("the action cannot be normalised: a quartic coupling is negative")
        gaussian = np.flatnonzero(self.b == 0)
        if gaussian.size and not positive_definite(self.quadratic_form()[gaussian][:, gaussian]):
            raise InputError("the action cannot be normalised: where b = 0 it must be positive definite")
        return self


def positive_definite(matrix: Any) -> bool:
    """Without pivoting, every pivot of a symmetric matrix is positive just when it is positive definite."""
    from scipy.sparse import diags_array
    from scipy.sparse.linalg import splu

    lowered = (matrix - 1e-9 * diags_array(abs(matrix).sum(axis=1) + 1e-12)).tocsc()
    factors = splu(lowered, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    return bool((factors.U.diagonal() > 0).all() and (factors.perm_r == factors.perm_c).all())
