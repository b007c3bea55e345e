"""Fashion-MNIST (Xiao, Rasul and Vollgraf, Zalando Research; MIT licence), as Debian has it."""

import gzip
from pathlib import Path

import numpy as np
import numpy.typing as npt

FOLDER = Path("/usr/share/datasets/fashion-mnist")
SIDE = 28
LABELS = np.array(
    ["top", "trousers", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "boot"]
)


def _read(name: str, header_bytes: int) -> npt.NDArray[np.uint8]:
    return np.frombuffer(
        gzip.decompress((FOLDER / name).read_bytes()), np.uint8, offset=header_bytes
    )


def images(part: str) -> npt.NDArray[np.float32]:
    """`part` is "train" (60,000 rows of 784 pixels) or "t10k" (10,000)."""
    return _read(f"{part}-images-idx3-ubyte.gz", 16).reshape(-1, SIDE * SIDE).astype(np.float32)


def labels(part: str) -> npt.NDArray[np.str_]:
    return LABELS[_read(f"{part}-labels-idx1-ubyte.gz", 8)]
