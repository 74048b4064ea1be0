"""Reading image files, and folders of them, as pixels from -1 (black) to +1 (white)."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from latticebench.data.files import reading
from latticebench.errors import InputError
from latticebench.results.ensemble import Ensemble

FORMATS = ("PNG", "JPEG", "PPM", "BMP", "TIFF", "WEBP", "GIF")  # Pillow runs a program to read some others.
SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".pgm", ".ppm", ".bmp", ".tif", ".tiff", ".webp", ".gif"}


def natural_order(path: Path) -> list[Any]:
    """Make a sorting key under which face2 comes before face10."""
    parts = re.split(r"(\d+)", str(path).lower())  # Text and numbers, in turn.
    return [int(part) if n % 2 else part for n, part in enumerate(parts)]


def is_result(folder: Path) -> bool:
    """Say whether a folder holds a result, whose images are figures and not data."""
    return (folder / "result.json").exists() or (folder / Ensemble.FILE).exists()


def image_files(given: Any) -> list[Path]:
    """List the image that this names, or those in this folder or else in its subfolders.

    The list is empty for any other kind of data.
    """
    if not isinstance(given, str | os.PathLike):
        return []
    path = Path(given).expanduser()
    if not os.path.isdir(path):  # noqa: PTH112
        return [path] if path.suffix.lower() in SUFFIXES and os.path.isfile(path) else []  # noqa: PTH113
    if is_result(path):
        return []
    for pattern in "[!.]*", "[!.]*/[!.]*":
        files = [file for file in path.glob(pattern) if file.suffix.lower() in SUFFIXES and file.is_file()]
        files = [file for file in files if not is_result(file.parent)]
        if files:
            return sorted(sorted(files), key=natural_order)
    raise InputError(f"the folder {path} holds no image, and no {Ensemble.FILE}")


def open_upright(path: Path) -> Image.Image:
    """Load an image of one frame, turned as its camera recorded."""
    try:
        with Image.open(path, formats=FORMATS) as stored:
            if getattr(stored, "n_frames", 1) > 1 and stored.format != "MPO":  # A JPEG with a preview.
                raise InputError("it holds several frames: save each as an image of its own")
            return ImageOps.exif_transpose(stored)
    except UnidentifiedImageError:
        raise InputError(f"it is not an image in one of the formats {', '.join(FORMATS)}") from None


def float_bands(image: Image.Image) -> tuple[list[Image.Image], int]:
    """Return an image's channels as floats, over a white background, and the value of white."""
    if image.mode.startswith(("I", "F")):  # Pillow's own conversions would clip these at 255.
        white = 1 if image.mode == "F" else 65535
        levels = np.asarray(image, np.float32)
        if not ((levels >= 0) & (levels <= white)).all():
            raise InputError(f"its pixels should lie from 0 to {white}: give other values as an array")
        return [Image.fromarray(levels)], white
    opaque = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return [band.convert("F") for band in opaque.split()[:3]], 255


def read_image(path: Path, longest: int) -> tuple[NDArray[np.float32], bool]:
    """Return the pixels, [rows, columns, 1 or 3], and whether they were shrunk to a side of `longest`."""
    with reading(path):
        image = open_upright(path)
        bands, white = float_bands(image)
        scale = min(1, longest / max(image.size))
        width, height = (max(1, round(side * scale)) for side in image.size)
        resized = [np.asarray(band.resize((width, height), Image.Resampling.BOX)) for band in bands]
        pixels = np.stack(resized, axis=-1)
    if (pixels == pixels[..., :1]).all():  # A grey image needs one channel.
        pixels = pixels[..., :1]
    return 2 * (pixels / white) - 1, scale < 1
