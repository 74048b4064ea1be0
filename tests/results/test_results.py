import json
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import latticebench
from latticebench import InputError
from latticebench.results import folder
from latticebench.results.ensemble import EnsembleWriter
from latticebench.statistics.autocorrelation import Split

SMALL = {"size": [5, 8], "temperature": [2.0, 3.0], "samples": 203, "backend": "numba"}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return latticebench.run("sample", out=tmp_path_factory.mktemp("finished"), **SMALL).folder


@pytest.fixture
def out(finished, tmp_path):
    return Path(shutil.copytree(finished, tmp_path / "out"))


def contents(path):
    return {file.name: file.read_bytes() for file in path.iterdir()}


def test_a_loaded_result_equals_one_made_in_memory(out, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    direct, loaded = latticebench.run("sample", **SMALL), latticebench.load(out)
    assert list(tmp_path.iterdir()) == [out]
    for name in "task", "params", "seed", "backend", "kernels", "request", "metrics", "checks":
        assert getattr(direct, name) == getattr(loaded, name)
    pd.testing.assert_frame_equal(
        direct.tables["observables"], loaded.tables["observables"], check_exact=True
    )
    pd.testing.assert_frame_equal(direct.ensemble.points, loaded.ensemble.points)
    for point in direct.ensemble.points[["size", "temperature"]].to_dict("records"):
        assert np.array_equal(
            direct.ensemble.configurations(**point), loaded.ensemble.configurations(**point)
        )
        pd.testing.assert_frame_equal(direct.ensemble.series(**point), loaded.ensemble.series(**point))


def test_h5py_alone_reads_the_documented_layout(out):
    with h5py.File(out / "ensemble.h5") as file:
        point = file["points/1"]
        assert (point.attrs["size"], point.attrs["temperature"], point["configurations"].shape) == (
            5,
            3,
            (203, 4),
        )
        spins = 2 * np.unpackbits(point["configurations"], axis=1, count=25).reshape(-1, 5, 5).astype(int) - 1
        assert np.allclose(point["magnetization"], spins.mean(axis=(1, 2)))
        assert not np.unpackbits(point["configurations"], axis=1)[:, 25:].any()


@given(st.integers(1, 9), st.integers(0, 40), st.integers(1, 7), st.booleans())
def test_blocks_of_records_land_chain_by_chain(tmp_path_factory, chains, more, block, on_disk):
    split = Split(chains + more, chains)
    packed = np.random.default_rng(0).integers(0, 256, (chains, split.length, 2), np.uint8)
    with EnsembleWriter(
        tmp_path_factory.mktemp("h5") / "e.h5" if on_disk else None, 1, split.samples
    ) as writer:
        for first in range(0, split.length, block):
            writer.add_configurations(0, first, packed[:, first : first + block])
    assert np.array_equal(writer.ensemble().packed().T, [split.rows(packed[..., byte]) for byte in range(2)])


def test_a_point_must_be_named_without_doubt(out):
    ensemble = latticebench.load(out).ensemble
    assert ensemble.configurations(slice(10), size=8, temperature=3 + 1e-13).shape == (10, 8, 8)
    for point, matches in ({"size": 8}, 2), ({"size": 8, "temperature": 2.5}, 0):
        with pytest.raises(InputError, match=f"{matches} points match"):
            ensemble.configurations(**point)


def test_the_same_request_reuses_its_folder(out):
    before = contents(out)
    latticebench.run("sample", out=out, threads=1, **SMALL)
    assert contents(out) == before


@pytest.mark.parametrize("change", [{"seed": 1}, {"samples": 204}, {"backend": "numpy"}])
def test_a_different_request_is_refused(out, change):
    before = contents(out)
    with pytest.raises(InputError, match="holds a different run"):
        latticebench.run("sample", out=out, **SMALL | change)
    assert contents(out) == before


def test_overwriting_replaces_the_run_and_keeps_other_files(out):
    (out / "notes.txt").write_text("mine")
    old = latticebench.load(out)
    assert latticebench.run("sample", out=out, overwrite=True, seed=1, **SMALL).seed == 1
    assert (out / "notes.txt").read_text() == "mine"
    with pytest.raises(InputError, match="has been replaced"):
        old.ensemble.configurations(size=5, temperature=2)


def test_a_folder_of_other_files_is_refused(tmp_path):
    (tmp_path / "observables.csv").write_text("mine")
    with pytest.raises(InputError, match="already holds other files"):
        latticebench.run("sample", out=tmp_path, **SMALL)
    assert contents(tmp_path) == {"observables.csv": b"mine"}


def test_an_interrupted_overwrite_leaves_the_old_result_whole(out, register):
    def interrupt(*_):
        raise KeyboardInterrupt

    before, backend = contents(out), register(latticebench.PlainSampler(interrupt))
    with pytest.raises(KeyboardInterrupt):
        latticebench.run("sample", out=out, overwrite=True, **SMALL | {"backend": backend})
    assert contents(out) == before


def test_a_run_that_was_killed_while_moving_its_files_in_can_be_repeated(out):
    before = contents(out)
    (staging := folder.workspace(out, latticebench.load(out).request) / folder.STAGING).mkdir(parents=True)
    for name in "result.json", "observables.png":
        (out / name).rename(staging / name)
    latticebench.run("sample", out=out, **SMALL)
    assert contents(out) == before


def test_a_full_disk_gives_a_message_and_loses_nothing(out):
    before = contents(out)
    command = (
        f"ulimit -f 500; {sys.executable} -m latticebench run sample --backend numba --overwrite --out {out}"
    )
    done = subprocess.run(["bash", "-c", command], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (2, "Error: the results could not be written: File too large\n")
    assert contents(out) == before


def test_two_runs_cannot_share_a_folder(tmp_path):
    with folder.locked(tmp_path), pytest.raises(InputError, match="another run is writing"):
        latticebench.run("sample", out=tmp_path, **SMALL)


@pytest.mark.parametrize("name", ["result.json", "ensemble.h5", "observables.csv"])
def test_a_truncated_file_is_named(out, name):
    (out / name).write_bytes((out / name).read_bytes()[:500])
    with pytest.raises(InputError, match=name):
        latticebench.load(out)


@pytest.mark.parametrize(("change", "cause"), [({"format": 2}, "format 2"), ({"files": ["../x"]}, "outside")])
def test_a_summary_that_cannot_be_trusted_is_refused(out, change, cause):
    (out / "result.json").write_text(json.dumps(json.loads((out / "result.json").read_text()) | change))
    with pytest.raises(InputError, match=cause):
        latticebench.load(out)


def test_a_missing_figure_is_named(out):
    (out / "observables.png").unlink()
    with pytest.raises(InputError, match=r"observables\.png is missing"):
        latticebench.run("sample", out=out, **SMALL)


def test_a_folder_is_reused_only_for_the_same_data(tmp_path):
    path, out = tmp_path / "spins.npy", tmp_path / "out"
    np.save(path, spins := np.random.default_rng(0).integers(0, 2, (50, 16)))
    first = latticebench.run("pca", data=path, out=out)
    assert latticebench.run("pca", data=path, out=out).timing == first.timing
    assert np.array_equal(
        *(r.arrays["components"]["weights_4"] for r in (first, latticebench.run("pca", data=spins)))
    )
    np.save(path, spins[::-1])
    with pytest.raises(InputError, match="holds a different run"):
        latticebench.run("pca", data=path, out=out)


def test_results_never_replace_their_own_data(out):
    before = contents(out)
    with pytest.raises(InputError, match="holds this run's data"):
        latticebench.run("pca", data=out, out=out, overwrite=True)
    assert contents(out) == before
