import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.io import savemat

import latticebench
from latticebench import InputError
from latticebench.data.examples import read_examples
from latticebench_tasks.shared.pictures import faces

COLOUR = np.random.default_rng(0).integers(256, size=(5, 8, 3), dtype=np.uint8)
GREY = COLOUR[..., 0]


def levels(*data, size=None):
    examples = read_examples(data, size)
    return 127.5 * (examples.unfold(examples.fields) + 1)


def palette():
    image = Image.fromarray(np.arange(40, dtype=np.uint8).reshape(5, 8))
    image.putpalette(COLOUR.tobytes())
    return image


@pytest.mark.parametrize(
    ("name", "image", "expected"),
    [
        ("grey.png", Image.fromarray(GREY), GREY[..., None]),
        ("grey as colour.PNG", Image.fromarray(GREY).convert("RGB"), GREY[..., None]),
        ("colour.png", Image.fromarray(COLOUR), COLOUR),
        ("palette.png", palette(), COLOUR),
        ("opaque.png", Image.fromarray(COLOUR).convert("RGBA"), COLOUR),
        ("deep.png", Image.fromarray(GREY.astype(np.uint16) * 257), GREY[..., None]),
        ("deep.pgm", Image.fromarray(GREY.astype(np.uint16) * 257), GREY[..., None]),
        ("bits.png", Image.fromarray(GREY > 99), 255 * (GREY[..., None] > 99)),
        ("alpha.png", Image.fromarray(np.dstack([0 * GREY, GREY])), 255 - GREY[..., None]),
        ("cmyk.tif", Image.fromarray(COLOUR).convert("CMYK"), COLOUR),
    ],
)
def test_every_kind_of_image_gives_its_levels(tmp_path, name, image, expected):
    image.save(tmp_path / name)
    np.testing.assert_allclose(levels(tmp_path / name)[0], expected, atol=1e-3)


def test_a_transparent_palette_entry_is_white(tmp_path):
    palette().save(tmp_path / "a.png", transparency=0)
    assert levels(tmp_path / "a.png")[0, 0, 0] == pytest.approx(255)


def test_a_rotated_jpeg_comes_upright(tmp_path):
    upright, exif = np.kron(GREY, np.ones((8, 8), np.uint8)), Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(upright)).save(tmp_path / "a.jpg", exif=exif, quality=100)
    np.testing.assert_allclose(levels(tmp_path / "a.jpg")[0, ..., 0], upright, atol=1.01)


def test_a_large_image_is_shrunk_by_averaging_and_says_so(tmp_path):
    Image.fromarray(np.kron(GREY, np.ones((16, 16), np.uint8))).save(tmp_path / "a.png")
    np.testing.assert_allclose(levels(tmp_path / "a.png", size=8)[0, ..., 0], GREY, atol=1e-3)
    assert "shrunk to 40 x 64" in str(read_examples([tmp_path / "a.png"]))


@pytest.mark.parametrize("name", ["face{}.png", "s{}/1.png"])
def test_a_folder_is_read_in_natural_order_and_other_files_are_left(tmp_path, name):
    for number in 10, 2, 1:
        (path := tmp_path / name.format(number)).parent.mkdir(exist_ok=True)
        Image.new("RGB" if number == 2 else "L", (4, 3), (2, 0, 0) if number == 2 else number).save(path)
    for junk in "README", "._face1.png", "Thumbs.db":
        (tmp_path / junk).write_text("junk")
    assert levels(tmp_path)[:, 0, 0].round().tolist() == [[1, 1, 1], [2, 0, 0], [10, 10, 10]]


@given(st.integers(10, 14), st.integers(4, 9), st.integers(4, 9), st.sampled_from([(), (1,), (3,)]))
def test_arrays_of_any_shape_come_back_as_they_were(count, rows, columns, channel):
    array = np.random.default_rng(count).normal(size=(count, rows, columns, *channel)).astype(np.float32)
    examples = read_examples([array])
    assert (examples.unfold(examples.fields).reshape(array.shape) == array).all()


@pytest.mark.parametrize("size", [None, 16])
def test_matlab_columns_come_upright(tmp_path, size):
    pictures = faces(25, 16, np.random.default_rng(0))[..., 0]
    savemat(tmp_path / "a.mat", {"faces": np.column_stack([one.ravel("F") for one in pictures])})
    np.testing.assert_allclose(read_examples([tmp_path / "a.mat"], size).fields, pictures, atol=1e-6)


def test_an_ensemble_gives_the_fields_of_one_size():
    ensemble = latticebench.run("sample", size=[4, 6], temperature=3, samples=64, backend="numba").ensemble
    assert (read_examples([ensemble], 6).fields == ensemble.configurations(size=6)).all()
    with pytest.raises(InputError, match="--size"):
        read_examples([ensemble])


def test_bad_images_are_named(tmp_path):
    Image.fromarray(COLOUR).save(tmp_path / "a.png")
    Image.fromarray(GREY.T).save(tmp_path / "b.png")
    Image.fromarray(GREY[:2]).save(tmp_path / "thin.png")
    Image.fromarray(GREY).save(tmp_path / "film.gif", save_all=True, append_images=[Image.fromarray(~GREY)])
    (tmp_path / "cut.png").write_bytes((tmp_path / "a.png").read_bytes()[:80])
    (tmp_path / "text.jpg").write_text("%!PS-Adobe-3.0 EPSF-3.0")
    (tmp_path / "empty").mkdir()
    for names, message in [
        (["a.png", "b.png"], "b.png 8 x 5"),
        (["thin.png"], "2 x 8"),
        (["film.gif"], "several frames"),
        (["cut.png"], "cut.png.*cut short"),
        (["text.jpg"], "not an image"),
        (["empty"], "holds no image"),
        (["absent.png"], "no file"),
    ]:
        with pytest.raises(InputError, match=message):
            read_examples([tmp_path / name for name in names])
    with pytest.raises(InputError, match="together"):
        read_examples([tmp_path / "a.png", GREY])
    with pytest.raises(InputError, match="example 1 holds NaN"):
        read_examples([np.full((5, 4, 4), np.nan)])
