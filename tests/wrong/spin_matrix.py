"""Products with a matrix of spins, each with one mistake."""

from types import SimpleNamespace

import numpy as np

from latticebench.matrix.contract import Algebra
from tests.wrong.catalogue import Fault

PRODUCTS = {
    "gram": lambda spins: (spins.T @ spins).astype(np.int32),
    "project": lambda spins, vectors: vectors @ spins.T,
    "combine": lambda spins, weights: weights @ spins,
}


class Dense(Algebra):
    def __init__(self, read=lambda bits: 2.0 * bits - 1, order="big", **products):
        self.read, self.order, self.products = read, order, PRODUCTS | products

    def open(self, packed, sites, threads):
        spins = self.read(np.unpackbits(packed, axis=1, count=sites, bitorder=self.order))
        return SimpleNamespace(**{name: product.__get__(spins) for name, product in self.products.items()})


def gram_in(dtype):
    def gram(spins):
        with np.errstate(over="ignore", invalid="ignore"):
            return PRODUCTS["gram"](spins).astype(dtype).astype(np.int32)

    return gram


def project_in_place(spins, vectors):
    projections = vectors @ spins.T
    vectors /= np.linalg.norm(vectors)
    return projections


FAULTS = [
    Fault(name, kernel, "Gram matrix")
    for name, kernel in {
        "Gram matrix of 0 and 1, not centred on zero": Dense(gram=lambda s: PRODUCTS["gram"]((s + 1) / 2)),
        "Gram matrix centred on the sample's mean": Dense(
            gram=lambda s: PRODUCTS["gram"](s - s.mean(axis=0))
        ),
        "Gram matrix in half precision": Dense(gram=gram_in(np.float16)),
        "Gram matrix in 16-bit integers": Dense(gram=gram_in(np.int16)),
        "Gram matrix drops a ragged last block": Dense(
            gram=lambda s: PRODUCTS["gram"](s[: len(s) // 64 * 64 or None])
        ),
        "only the upper triangle": Dense(gram=lambda s: np.triu(PRODUCTS["gram"](s))),
        "bits read from the wrong end": Dense(order="little"),
        "projections in single precision": Dense(
            project=lambda s, v: np.float64(np.float32(v) @ np.float32(s.T))
        ),
        "changes its input": Dense(project=project_in_place),
        "returns None": Dense(gram=lambda s: None),
        "returns NaN": Dense(combine=lambda s, w: np.append((w @ s)[:-1], np.nan)),
        "returns the transpose": Dense(project=lambda s, v: s @ v.T),
    }.items()
]
RIGHT = {"dense products": Dense()}
