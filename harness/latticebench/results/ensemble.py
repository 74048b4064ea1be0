"""Sampled configurations with their energies and magnetisations, in memory or in HDF5."""

import math
import operator
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

import h5py
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from latticebench.errors import InputError
from latticebench.sampling.lattice import Shape
from latticebench.sampling.sites import unpack

FORMAT = 1
RUN_FACTS = ("algorithm", "samples", "chains", "burn_in", "thin", "rungs", "equilibrated")
"""The attributes that say how a point was sampled, and not which point it is."""


def shape_facts(shape: Shape) -> dict[str, int]:
    """Return the attributes that record a lattice. Only one that is not square has `columns`."""
    rows, columns = shape
    return {"size": rows} if rows == columns else {"size": rows, "columns": columns}


@dataclass(eq=False)
class Ensemble:
    """Samples at one or more parameter points. Choose a point by keywords, such as size=32.

    A keyword may be left out when the rest match a single point.
    """

    FILE: ClassVar[str] = "ensemble.h5"

    attributes: list[dict[str, Any]] = field(repr=False)
    source: Path | list[dict[str, NDArray[Any]]] = field(repr=False)
    identity: tuple[int, int] | None = field(default=None, repr=False)

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        """Read the list of points now, and their arrays when they are asked for."""
        path = Path(path).resolve()
        if path.is_dir():
            path /= cls.FILE
        try:
            with h5py.File(path) as file:
                found = file.attrs["format"]
                if found != FORMAT:
                    raise InputError(f"{path} has format {found}, and this release reads format {FORMAT}")
                points = [file["points"][str(index)].attrs for index in range(len(file["points"]))]
                attributes = [{name: np.asarray(value).item() for name, value in p.items()} for p in points]
        except (OSError, KeyError) as error:
            raise InputError(f"cannot read {path} as an ensemble: {error}") from error
        return cls(attributes, path, _identify(path))

    @property
    def points(self) -> pd.DataFrame:
        return pd.DataFrame(self.attributes)

    def shape(self, number: int) -> Shape:
        """Return the lattice of the point with this number."""
        facts = self.attributes[number]
        return facts["size"], facts.get("columns", facts["size"])

    def series_names(self, number: int) -> list[str]:
        """Return the names of the arrays that have one number for each sample of a point."""
        with self.arrays(number) as arrays:
            return ["chain", *sorted(set(arrays) - {"chain", "configurations"})]

    def series(self, **point: Any) -> pd.DataFrame:
        """Return the chain, and the energy (or action) and magnetisation per site, of each sample."""
        number = self._find(point)
        return pd.DataFrame({name: self.read(number, name) for name in self.series_names(number)})

    def packed(self, rows: slice = slice(None), **point: Any) -> NDArray[Any]:
        """Return the configurations as they are stored, a row for each. `rows` selects among them."""
        return self.read(self._find(point), "configurations", rows)

    def configurations(self, rows: slice = slice(None), **point: Any) -> NDArray[Any]:
        """Return [samples, rows, columns]: int8 for discrete spins, and float32 for angles and fields."""
        number = self._find(point)
        return unpack(self.read(number, "configurations", rows), self.shape(number))

    def read(self, number: int, name: str, rows: slice = slice(None)) -> NDArray[Any]:
        """Read one array of the point with this number."""
        with self.arrays(number) as arrays:
            if name not in arrays:
                raise InputError(f"this run kept no {name}")
            return arrays[name][rows]

    @contextmanager
    def arrays(self, number: int) -> Iterator[Any]:
        """Open the arrays of the point with this number, as a mapping from their names."""
        if not isinstance(self.source, Path):
            yield self.source[number]
        elif _identify(self.source) != self.identity:
            raise InputError(f"{self.source} has been replaced or removed since it was opened")
        else:
            with h5py.File(self.source) as file:
                yield file["points"][str(number)]

    def _find(self, wanted: dict[str, Any]) -> int:
        """Return the number of the one point that has these values: exactly, or else to rounding."""

        def near(have: Any, want: Any) -> bool:
            return math.isclose(have, want) if isinstance(have, float) and np.isreal(want) else have == want

        def matching(same: Callable[[Any, Any], bool]) -> list[int]:
            points = enumerate(self.attributes)
            return [n for n, facts in points if all(same(facts.get(k), v) for k, v in wanted.items())]

        matches = matching(operator.eq) or matching(near)
        if len(matches) != 1:
            points = self.points
            names = [name for name in points.select_dtypes("number") if name not in RUN_FACTS]
            choices = {name: sorted(points[name].unique().tolist()) for name in names}
            raise InputError(f"{len(matches)} points match {wanted}. Name one from {choices}.")
        return matches[0]


def _identify(path: Path) -> tuple[int, int] | None:
    """Return what tells a file from another that later takes its name."""
    return (path.stat().st_ino, path.stat().st_mtime_ns) if path.exists() else None


class EnsembleWriter:
    """A writer builds an ensemble in a file or, given none, in memory. Rows go chain by chain."""

    def __init__(self, path: Path | None, points: int, samples: int) -> None:
        self.path, self.samples = path, samples
        self.file = None
        self.attributes: list[dict[str, Any]] = [{} for _ in range(points)]
        self.arrays: list[Any] = [{} for _ in range(points)]
        if path is not None:
            # HDF5's sieve buffer would read and rewrite 64 kB for each chain's few rows.
            access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
            access.set_sieve_buf_size(0)
            self.file = h5py.File(h5py.h5f.create(os.fsencode(path), fapl=access))
            self.file.attrs["format"] = FORMAT
            self.arrays = [self.file.create_group(f"points/{index}") for index in range(points)]

    def add_configurations(self, point: int, first: int, packed: NDArray[Any]) -> None:
        """Store packed[chain, record] as the chains' records from `first` on."""
        chains, count, size = packed.shape
        arrays = self.arrays[point]
        if "configurations" not in arrays and self.file is None:
            arrays["configurations"] = np.empty((self.samples, size), packed.dtype)
        elif "configurations" not in arrays:
            arrays.create_dataset("configurations", (self.samples, size), packed.dtype)
        target = arrays["configurations"]
        # The first chains may have one record more than the rest, so each kind is written in one stride.
        shorter, longer_chains = divmod(self.samples, chains)
        for start, length, block in [
            (0, shorter + 1, packed[:longer_chains]),
            (longer_chains * (shorter + 1), shorter, packed[longer_chains:]),
        ]:
            kept = min(count, length - first)
            if kept <= 0 or not len(block):
                continue
            if self.file is None:
                rows = target[start : start + len(block) * length].reshape(-1, length, size)
                rows[:, first : first + kept] = block[:, :kept]
            else:
                strided = h5py.MultiBlockSlice(start + first, stride=length, count=len(block), block=kept)
                target[strided] = block[:, :kept].reshape(-1, size)

    def add_series(self, point: int, attributes: dict[str, Any], series: dict[str, NDArray[Any]]) -> None:
        self.attributes[point] = dict(sorted(attributes.items()))
        for name, values in series.items():
            self.arrays[point][name] = values
        if self.file is not None:
            self.arrays[point].attrs.update(attributes)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if self.file is not None:
                self.file.close()
        except (OSError, RuntimeError) as error:  # HDF5's way to say that its last write failed.
            if kind is None:
                raise InputError(f"cannot finish writing {Ensemble.FILE}: is the disk full?") from error

    def ensemble(self) -> Ensemble:
        """Return the finished ensemble, once the writer is closed."""
        if self.path is None:
            return Ensemble(self.attributes, self.arrays)
        return Ensemble(self.attributes, self.path, _identify(self.path))
