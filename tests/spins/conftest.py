from functools import partial

import pytest

import latticebench


@pytest.fixture
def run():
    return partial(latticebench.run, backend="numba", threads=1)
