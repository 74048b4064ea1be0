import pickle
from dataclasses import replace

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

import latticebench
from latticebench import InputError
from latticebench.data.reader import Description, read_blocks
from latticebench.sampling import bits


@pytest.fixture(scope="module")
def spins():
    return latticebench.run(
        "sample", size=5, temperature=3, samples=60, backend="numba"
    ).ensemble.configurations()


def blocks_in(data, sizes=(), packed=False, **parameters):
    return read_blocks(data, Description(sizes=sizes, parameters=parameters, packed=packed))


def rows_of(block):
    rows = np.concatenate(list(block.chunks()))
    return bits.unpack(rows, block.size, block.size) if block.site.discrete else rows


def read(item, **options):
    (block,) = blocks_in([item], **options)
    return rows_of(block)


def hdf5(path, array):
    with h5py.File(path, "w") as file:
        file["run/spins"], file["labels"] = array, np.arange(60)


def pickled(protocol, wrap=lambda array: array):
    return lambda path, array: path.write_bytes(pickle.dumps(wrap(array), protocol))


WRITERS = {
    "a.npy": np.save,
    "a.npz": lambda path, array: np.savez(path, x=array, labels=np.arange(60)),
    "a.H5": hdf5,
    "a.mat": lambda path, array: savemat(path, {"x": array, "T": 3.0}),
    "2.pkl": pickled(2),
    "4.pkl": pickled(4, np.asfortranarray),
    "5.pickle": pickled(5, lambda array: {"x": array, "note": "text"}),
    "list.pkl": pickled(4, list),
}
SPELLINGS = [np.int8, np.float32, lambda s: s > 0, lambda s: (s > 0).astype(">i4")]


@pytest.mark.parametrize("name", WRITERS)
def test_every_binary_format_shape_and_spelling_gives_the_same_spins(tmp_path, spins, name):
    for spell in SPELLINGS:
        for shape in (60, 25), (60, 5, 5), (60, 1, 5, 5):
            WRITERS[name](tmp_path / name, spell(spins).reshape(shape))
            assert np.array_equal(read(tmp_path / name), spins)


@given(
    separator=st.sampled_from([",", ", ", ";", "\t", " ", "   "]),
    words=st.sampled_from([("-1", "1"), ("0", "1"), ("False", "TRUE"), ("-1.0e+00", "+1."), ('"0"', '"1"')]),
    header=st.sampled_from([None, "names", "numbers"]),
    index=st.booleans(),
    title=st.sampled_from(["", "# L = 5, T = 3\n", "Ising run 7\n\n", "% 1 2 3\n"]),
    ending=st.sampled_from(["\n", "\r\n", "\n\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_text_as_people_save_it(
    tmp_path_factory, spins, separator, words, header, index, title, ending, encoding
):
    lines = [[str(n)] * index + [words[int(s > 0)] for s in row.ravel()] for n, row in enumerate(spins)]
    if header:
        lines.insert(0, [""] * index + [f"s{n}" if header == "names" else str(n) for n in range(25)])
    path = tmp_path_factory.mktemp("text") / "spins.csv"
    path.write_bytes((title + ending.join(map(separator.join, lines))).encode(encoding))
    assert np.array_equal(read(path), spins)


def test_real_values_with_decimal_commas_and_a_shuffled_index(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 9))).sample(frac=1, random_state=0)
    table.to_csv(tmp_path / "a.csv", sep=";", decimal=",")
    assert np.array_equal(read(tmp_path / "a.csv"), table)


def test_packed_bits_by_sample_by_row_and_as_one_run(spins):
    up = spins > 0
    by_sample = np.packbits(up.reshape(60, 25), axis=1)
    for packed in by_sample, by_sample.ravel(), np.packbits(up, axis=2), np.packbits(up):
        assert np.array_equal(read(packed, sizes=[5], packed=True), spins)
    with pytest.raises(InputError, match="cut short"):
        read(by_sample.ravel()[:-1], sizes=[5], packed=True)
    with pytest.raises(InputError, match="give --packed"):
        read(by_sample.ravel()[:225], sizes=[5])


def test_other_arrangements_need_the_size_and_are_never_misread():
    spins = latticebench.run("sample", size=16, temperature=2.5, samples=400).ensemble.configurations()
    for table, looks in (
        (spins.reshape(400, 256).T, "each column"),
        (spins.reshape(-1, 16), "one below another"),
    ):
        with pytest.raises(InputError, match=looks):
            read(table)
        assert np.array_equal(read(table, sizes=[16]), spins)
    for array in spins.reshape(400, 256), np.moveaxis(spins, 0, 2), list(spins):
        assert np.array_equal(read(array), spins)


ROW = "1,0,1,0,1,0,1,0,1\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ROW * 3 + "1,0,1", "line 4 has 3 values and line 1 has 9"),
        (ROW + ROW.replace("0", "nan", 1), "line 2 holds NaN"),
        (ROW.replace("0", "x", 1) + ROW, "line 1 has 'x'"),
        (ROW + ROW.replace("1", "#DIV/0!", 1), "line 2 has '#div/0!'"),
        (ROW + ROW.replace("0", "", 1), "line 2 has ''"),
        (("1," + ROW) * 3, "10 values, which is not the square"),
        ("a,b\n", "no rows of numbers"),
        ("\0".join(ROW), "not UTF-8"),
    ],
)
def test_bad_text_names_the_line_and_the_cause(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "a.csv")


@pytest.mark.parametrize("name", WRITERS)
def test_a_truncated_file_is_named(tmp_path, spins, name):
    WRITERS[name](path := tmp_path / name, spins)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=f"{name}, which may be cut short"):
        read(path)


def test_reading_a_file_never_runs_its_code(tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    (tmp_path / "a.pkl").write_bytes(pickle.dumps(Touch()))
    (tmp_path / "b.pkl").write_bytes(pickle.dumps(np.array([1, None])))
    np.save(tmp_path / "c.npy", np.array([Touch()]))
    np.savez(tmp_path / "d.npz", np.array([Touch()]))
    for name in "a.pkl", "b.pkl", "c.npy", "d.npz":
        with pytest.raises(InputError, match=name):
            read(tmp_path / name)
    assert not (tmp_path / "touched").exists()


def test_one_of_several_arrays_must_be_named(tmp_path, spins):
    np.savez(tmp_path / "a.npz", train=spins, test=-spins)
    with pytest.raises(InputError, match=r"several arrays \(train, test\)"):
        read(tmp_path / "a.npz")
    assert np.array_equal(read(f"{tmp_path}/a.npz:test"), -spins)


def test_temperatures_for_all_for_blocks_for_files_and_for_rows(tmp_path, spins):
    def found(data, temperature):
        return [
            (b.size, b.parameters["temperature"], b.samples) for b in blocks_in(data, temperature=temperature)
        ]

    assert found([spins], [2]) == [(5, 2, 60)]
    assert found([spins], [2, 3, 2]) == [(5, 2, 40), (5, 3, 20)]
    assert found([spins, spins[:7]], [2, 3]) == [(5, 2, 60), (5, 3, 7)]
    assert found([spins, spins[:6, :4, :4]], [2, 3, 4])[2:4] == [(5, 4, 20), (4, 2, 2)]
    pd.Series([2.5, 3.5] * 30, name="T").to_csv(tmp_path / "t.csv")
    assert np.array_equal(rows_of(blocks_in([spins], temperature=tmp_path / "t.csv")[1]), spins[1::2])
    for wrong, cause in (range(1, 8), "do not divide"), ([0], "above 0"), ([np.nan], "NaN"):
        with pytest.raises(InputError, match=cause):
            found([spins], wrong)


def test_our_own_output_is_read_from_its_folder_and_can_be_narrowed(tmp_path):
    result = latticebench.run(
        "sample", size=[4, 6], temperature=[2, 3], coupling=-2, samples=70, out=tmp_path
    )
    assert len(blocks_in([tmp_path])) == 4
    (block,) = blocks_in([tmp_path / "ensemble.h5"], sizes=[6], temperature=[3])
    (bare,) = blocks_in([result.ensemble.configurations(size=6, temperature=3)])
    assert (block.parameters["coupling"], block.split.chains) == (-2, 32)
    bare = replace(bare, parameters=block.parameters)
    assert all(np.array_equal(values, bare.series()[name]) for name, values in block.series().items())
    with pytest.raises(InputError, match="given twice"):
        blocks_in([tmp_path, tmp_path / "ensemble.h5"])


def test_the_command_takes_several_files_and_refuses_options_that_do_nothing(cli, tmp_path, spins):
    np.save(tmp_path / "a.npy", spins[:30])
    np.save(tmp_path / "b.npy", spins[30:])
    for files in ["a.npy", "b.npy"], ["a.npy,b.npy"]:
        done = cli("run", "audit", "--data", *files, "--temperature", "3")
        assert done.stdout.splitlines()[1].split()[:3] == ["5", "3", "60"]
    for arguments, cause in [
        ("a.npy --samples 5", "no effect"),
        ("a.npy", "give --temperature"),
        ("c.npy", "no file"),
    ]:
        done = cli("run", "audit", "--data", *arguments.split())
        assert (done.returncode, cause in done.stderr) == (2, True)


def test_batches_of_flat_rows_are_never_taken_for_lattices(tmp_path):
    spins = latticebench.run("sample", size=8, temperature=2.5, samples=1920).ensemble.configurations()
    with pytest.raises(InputError, match="give --size"):
        read(spins.reshape(30, 64, 64))
    assert np.array_equal(read(spins.reshape(30, 64, 64), sizes=[8]), spins)
    tables = [spins.reshape(-1, 64), spins[:16, :4, :4].reshape(16, 16)]
    assert latticebench.run("pca", data=tables).tables["projections"].samples.tolist() == [16, 1920]
    with (tmp_path / "a.npy").open("wb") as file:
        np.save(file, spins)
        np.save(file, spins)
    with pytest.raises(InputError, match="more than one array"):
        read(tmp_path / "a.npy")
