"""Finds the pictures in a folder that are resized or recompressed copies of each other.

Without a folder, it makes one from Fashion-MNIST (Han Xiao, Kashif Rasul and Roland Vollgraf of
Zalando Research; MIT licence), with an altered copy of every tenth picture.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
from PIL import Image, ImageOps

import fashion_mnist
import lakevec

SIDE = 16


def fingerprint(file: Path) -> npt.NDArray[np.float32]:
    """A grey thumbnail less its mean, so that cosine ignores size, brightness and contrast."""
    with Image.open(file) as picture:
        picture.draft("L", (16 * SIDE, 16 * SIDE))  # A JPEG decodes much faster at a small size.
        grey = ImageOps.exif_transpose(picture).convert("F")
    pixels = np.asarray(grey.resize((SIDE, SIDE), Image.Resampling.LANCZOS), np.float32).ravel()
    return pixels - np.float32(pixels.mean())


def rows(folder: Path) -> Iterator[dict[str, Any]]:
    for file in sorted(folder.rglob("*")):
        if file.suffix.lower() in Image.registered_extensions():
            try:
                yield {"file": str(file.relative_to(folder)), "embedding": fingerprint(file)}
            except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
                print(f"Skipped {file}: {error}", file=sys.stderr)


def make_pictures(folder: Path, count: int) -> Path:
    if not fashion_mnist.FOLDER.is_dir():
        sys.exit("Name a folder of pictures, or install Debian's dataset-fashion-mnist")
    folder.mkdir()
    for number, pixels in enumerate(fashion_mnist.images("t10k")[:count]):
        picture = Image.fromarray(pixels.astype(np.uint8).reshape(fashion_mnist.SIDE, -1))
        picture.save(folder / f"{number:04}.png")
        if number % 20 == 0:
            picture.resize((100, 100)).save(folder / f"{number:04}-large.png")
        elif number % 10 == 0:
            picture.save(folder / f"{number:04}-lossy.jpg", quality=60)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="is only read, with its subfolders")
    parser.add_argument(
        "--distance", type=float, default=0.005, help="more finds looser likenesses (%(default)s)"
    )
    parser.add_argument("--count", type=int, default=5000, help="pictures to make (%(default)s)")
    parser.add_argument("--show", type=int, default=20, help="pairs to print (%(default)s)")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or make_pictures(Path(scratch, "pictures"), arguments.count)
        if not (pictures := list(rows(folder))):
            sys.exit(f"There are no pictures in {folder}")
        table = lakevec.create(Path(scratch, "table"), pictures, "file", metric="cosine")
        pairs = table.duplicates(arguments.distance)

    print(f"Pairs within {arguments.distance} among {len(pictures):,} pictures: {len(pairs):,}")
    for pair in pairs[: arguments.show].to_pylist():
        print(f"  {pair['_distance']:.5f}  {pair['file']}  {pair['file_right']}")
    if len(pairs) > arguments.show:
        print(f"  ... --show {len(pairs)} prints them all")


if __name__ == "__main__":
    main()
