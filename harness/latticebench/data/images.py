"""From image files, and folders of them, to pixels from -1 (black) to +1 (white)."""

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


def natural(path: Path) -> list[Any]:
    """The order in which face2 comes before face10."""
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", str(path).lower()))]


def is_result(folder: Path) -> bool:
    return (folder / "result.json").exists() or (folder / Ensemble.FILE).exists()


def image_files(given: Any) -> list[Path]:
    """The image that this names, or those in this folder or else in its subfolders. Other data give none."""
    if not isinstance(given, str | os.PathLike):
        return []
    path = Path(given).expanduser()
    if not os.path.isdir(path):  # noqa: PTH112
        return [path] if path.suffix.lower() in SUFFIXES and os.path.isfile(path) else []  # noqa: PTH113
    if is_result(path):
        return []
    for pattern in "[!.]*", "[!.]*/[!.]*":
        files = [file for file in path.glob(pattern) if file.suffix.lower() in SUFFIXES and file.is_file()]
        if files := [file for file in files if not is_result(file.parent)]:
            return sorted(sorted(files), key=natural)
    raise InputError(f"the folder {path} holds no image, and no {Ensemble.FILE}")


def read_image(path: Path, longest: int) -> tuple[NDArray[np.float32], bool]:
    """[rows, columns, 1 or 3], upright and over white, and whether it had to be shrunk to `longest`."""
    with reading(path):
        try:
            with Image.open(path, formats=FORMATS) as stored:
                if getattr(stored, "n_frames", 1) > 1 and stored.format != "MPO":  # A JPEG with a preview.
                    raise InputError("it holds several frames: save each as an image of its own")
                image = ImageOps.exif_transpose(stored)
        except UnidentifiedImageError:
            raise InputError(f"it is not an image in one of the formats {', '.join(FORMATS)}") from None
        if image.mode.startswith(("I", "F")):  # Pillow's own conversions would clip these at 255.
            white, levels = 1 if image.mode == "F" else 65535, np.asarray(image, np.float32)
            if not ((levels >= 0) & (levels <= white)).all():
                raise InputError(f"its pixels should lie from 0 to {white}: give other values as an array")
            bands = [Image.fromarray(levels)]
        else:
            flat = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
            white, bands = 255, [band.convert("F") for band in flat.split()[:3]]
        scale = min(1, longest / max(image.size))
        width, height = (max(1, round(side * scale)) for side in image.size)
        pixels = np.stack(
            [np.asarray(band.resize((width, height), Image.Resampling.BOX)) for band in bands], -1
        )
    grey = (pixels == pixels[..., :1]).all()
    return 2 * (pixels[..., : 1 if grey else 3] / white) - 1, scale < 1
