"""S = -sum w phi phi + sum (a phi^2 + b phi^4 + r phi), with a coupling on every link and site.

Equations 3 and 4 of D. Bachtis, "Machine learning with quantum field theories".
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, diags_array
from scipy.sparse.linalg import splu

from latticebench.errors import InputError
from latticebench.statistics.autocorrelation import Floats

OFFSETS = ((0, 1), (1, 0), (1, 1), (1, -1))  # Right, down, and the two downward diagonals.
LARGEST = 1e12  # Couplings and fields are float32 in the kernels.
DENSE_SITES = 100


@dataclass(frozen=True, eq=False)
class Action:
    """Fields are [..., sites], row by row."""

    links: Floats
    """[2 or 4, rows, columns]: w from each site, along each of the first OFFSETS."""
    a: Floats
    b: Floats
    r: Floats

    @classmethod
    def uniform(cls, size: int, w: float, a: float, b: float, diagonal: float = 0.0) -> Self:
        ones = np.ones((size, size))
        return cls(
            np.multiply.outer([w, w] + [diagonal] * 2 * bool(diagonal), ones), a * ones, b * ones, 0 * ones
        )

    @classmethod
    def physical(cls, size: int, mass_squared: float, quartic: float) -> Self:
        """With kappa = 1."""
        return cls.uniform(size, 1, (mass_squared + 4) / 2, quartic / 4)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        if extra := set(arrays) - {"w", "w_diagonal", "a", "b", "r"} or {"w", "a", "b"} - set(arrays):
            raise InputError(
                f"couplings are w, a and b, and optionally r and w_diagonal: see {sorted(extra)}"
            )
        given = {name: np.asarray(array, np.float64) for name, array in arrays.items()}
        shape = given["a"].shape
        for name, array in given.items():
            if len(shape) != 2 or min(shape) < 3 or array.shape != ((2, *shape) if name[0] == "w" else shape):
                raise InputError(
                    f"{name} has the shape {array.shape}: links are [2, rows, columns] and sites "
                    "[rows, columns], with each side from 3"
                )
        links = np.concatenate([given[name] for name in ("w", "w_diagonal") if name in given])
        return cls(links, given["a"], given["b"], given.get("r", np.zeros(shape)))

    def arrays(self) -> dict[str, Floats]:
        diagonal = {"w_diagonal": self.links[2:]} if len(self.links) > 2 else {}
        return {"w": self.links[:2], "a": self.a, "b": self.b, "r": self.r, **diagonal}

    @property
    def sites(self) -> int:
        return self.a.size

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(
            b"".join((x + 0.0).tobytes() for x in (self.links, self.a, self.b, self.r))
        ).hexdigest()

    @cached_property
    def forward(self) -> NDArray[np.int64]:
        """[link, site]: the site at the far end of each link."""
        site = np.arange(self.sites).reshape(self.a.shape)
        return np.array([np.roll(site, (-dy, -dx), (0, 1)).ravel() for dy, dx in OFFSETS[: len(self.links)]])

    @cached_property
    def hopping(self) -> Any:
        """The symmetric matrix of the w, which takes a field to the sum that each site feels."""
        ends = np.tile(np.arange(self.sites), len(self.links)), self.forward.ravel()
        half = coo_array((self.links.ravel(), ends), shape=(self.sites, self.sites))
        return (half + half.T).toarray() if self.sites <= DENSE_SITES else (half + half.T).tocsr()

    def quadratic_form(self) -> Any:
        """The sparse Q of the part (1/2) phi Q phi."""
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
        """(1 - share) S + share S', which is normalisable if both are."""
        count = max(len(self.links), len(other.links))
        ours, theirs = (
            [np.pad(x.links, [(0, count - len(x.links)), (0, 0), (0, 0)]), x.a, x.b, x.r]
            for x in (self, other)
        )
        return Action(*((1 - share) * one + share * two for one, two in zip(ours, theirs, strict=True)))

    def require_normalisable(self) -> Self:
        if not all((np.abs(array) <= LARGEST).all() for array in self.arrays().values()):
            raise InputError(f"every coupling should be a finite number within {LARGEST:g} of zero")
        if (self.b < 0).any():
            raise InputError("the action cannot be normalised: a quartic coupling is negative")
        if (free := np.flatnonzero(self.b == 0)).size:
            # Without pivoting, every pivot is positive just when the matrix is positive definite.
            form = self.quadratic_form()[free][:, free]
            form = (form - 1e-9 * diags_array(abs(form).sum(axis=1) + 1e-12)).tocsc()
            factors = splu(form, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
            if (factors.U.diagonal() <= 0).any() or (factors.perm_r != factors.perm_c).any():
                raise InputError("the action cannot be normalised: where b = 0 it must be positive definite")
        return self
