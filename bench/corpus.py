"""Real vectors, made from Debian's packages and cached outside the checkout."""

import gzip
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.parquet as pq

import fashion_mnist
import glosses

Matrix = npt.NDArray[np.float32]
Ids = npt.NDArray[np.int64]

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "lakevec", "datasets")
GCIDE = Path("/usr/share/dictd/gcide.dict.dz")
CHECKOUT = Path(__file__).parents[1]


def cached(path: Path, make: Callable[[], npt.NDArray[Any]]) -> npt.NDArray[Any]:
    if not path.exists():
        print(f"Making {path}; this can take some minutes, once.", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".draft.npy")
        np.save(draft, make())
        draft.replace(path)
    return np.asarray(np.load(path))


def ranks(values: npt.NDArray[Any]) -> npt.NDArray[np.float64]:
    """From 0 up to 1, so that `< share` passes that share of the rows."""
    return np.argsort(np.argsort(values, kind="stable")) / len(values)


@dataclass(frozen=True)
class Dataset:
    name: str
    metric: str
    vectors: Matrix
    queries: Matrix
    """None of them is among the vectors."""

    @property
    def dim(self) -> int:
        return int(self.vectors.shape[1])

    @property
    def folder(self) -> Path:
        """For whatever is derived from the data."""
        (CACHE / self.name).mkdir(parents=True, exist_ok=True)
        return CACHE / self.name

    def cached(self, name: str, make: Callable[[], npt.NDArray[Any]]) -> npt.NDArray[Any]:
        return cached(self.folder / f"{name}.npy", make)

    @cached_property
    def columns(self) -> dict[str, npt.NDArray[np.float64]]:
        """To filter by: `luck` is random, and `place` orders the rows by 100 rough clusters."""
        random = np.random.default_rng(0)
        seeds = self.vectors[random.choice(len(self.vectors), 100, replace=False)]
        clusters = np.argmax(self.vectors @ seeds.T - (seeds**2).sum(axis=1) / 2, axis=1)
        return {"luck": ranks(random.random(len(self.vectors))), "place": ranks(clusters)}

    def rows(self, keys: Ids, donors: Ids | None = None, noise: Matrix | None = None) -> pa.Table:
        """Gives each key the values of its donor, which is by default the row of that number."""
        donors = keys if donors is None else donors
        vectors = self.vectors[donors] if noise is None else self.vectors[donors] + noise
        return pa.table(
            {"id": keys, "name": pa.array(keys).cast(pa.string())}
            | {name: column[donors] for name, column in self.columns.items()}
            | {"embedding": pa.FixedSizeListArray.from_arrays(vectors.ravel(), self.dim)}
        )

    def tenfold(self) -> pa.RecordBatchReader:
        """Synthetic: ten copies of each row, nine of them with seeded noise."""
        rows = len(self.vectors)
        deviation = 0.25 * float(self.vectors[:10_000].std(axis=0).mean())

        def batches() -> Iterator[pa.RecordBatch]:
            random = np.random.default_rng(0)
            for first in range(0, 10 * rows, 10_000):
                keys = np.arange(first, min(first + 10_000, 10 * rows))
                noise = random.standard_normal((len(keys), self.dim), np.float32) * deviation
                yield from self.rows(
                    keys, keys % rows, noise * (keys >= rows)[:, None]
                ).to_batches()

        return pa.RecordBatchReader.from_batches(self.rows(np.arange(1)).schema, batches())

    @cached_property
    def parquet(self) -> Path:
        path, draft = self.folder / "rows.parquet", self.folder / "rows.draft"
        if not path.exists():
            rows = self.rows(np.arange(len(self.vectors)))
            pq.write_table(rows, draft, row_group_size=65536, use_dictionary=False)
            draft.replace(path)
        return path


def _photographs() -> Iterator[Path]:
    for wallpaper in sorted(Path("/usr/share/wallpapers").iterdir()):
        if sizes := sorted(wallpaper.glob("contents/images/*.jpg")):
            yield max(sizes, key=lambda file: file.stat().st_size)
    mate = Path("/usr/share/backgrounds/mate")
    yield from sorted(mate.glob("nature/*.jpg"))
    yield mate / "abstract/Elephants_5640x3172.jpg"


def _sift_descriptors() -> Matrix:
    import cv2

    detector = cv2.SIFT.create(nfeatures=150_000, contrastThreshold=0.003)
    found = []
    for photograph in _photographs():
        _, rows = detector.detectAndCompute(cv2.imread(str(photograph), cv2.IMREAD_GRAYSCALE), None)
        if rows is not None:
            found.append(rows.astype(np.uint8))
    distinct = np.unique(np.concatenate(found).view("V128")).view(np.uint8).reshape(-1, 128)
    return np.random.default_rng(0).permutation(distinct)[:1_010_000].astype(np.float32)


def definitions() -> list[str]:
    """WordNet's (Princeton University). The published figures depend on this order."""
    texts = sorted({sense["definition"] for sense in glosses.senses()})
    by_length = np.argsort([len(ids) for ids in glosses.Encoder().tokens(texts)], kind="stable")
    return [texts[i] for i in np.random.default_rng(0).permutation(by_length)]


def _by_minilm(texts: list[str]) -> Matrix:
    return glosses.Encoder().embed(texts)


def _by_mpnet(texts: list[str]) -> Matrix:
    """The model is by Sentence Transformers (Apache 2.0)."""
    subprocess.run(["make", "--silent", "embedder"], cwd=CHECKOUT, check=True)
    with tempfile.NamedTemporaryFile(suffix=".npy") as output:
        program = [CHECKOUT / "build/embedder/bin/python", CHECKOUT / "bench/embed.py"]
        arguments = ["sentence-transformers/all-mpnet-base-v2", output.name]
        subprocess.run([*program, *arguments], input=json.dumps(texts), text=True, check=True)
        return np.asarray(np.load(output.name), np.float32)


def _fashion() -> Dataset:
    return Dataset("fashion", "l2", fashion_mnist.images("train"), fashion_mnist.images("t10k"))


def _sift() -> Dataset:
    rows = cached(CACHE / "sift.npy", _sift_descriptors)
    return Dataset("sift", "l2", rows[10_000:], rows[:10_000])


def _rotated_sift() -> Dataset:
    """The same distances, but no value is a whole number."""
    sift = _sift()
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(128, 128)))[0].astype(np.float32)
    return Dataset("sift-rotated", "l2", sift.vectors @ rotation, sift.queries @ rotation)


def _glosses() -> Dataset:
    """The vectors are not normalized, so that inner product is another problem than cosine."""
    rows = cached(CACHE / "glosses.npy", lambda: _by_minilm(definitions()))
    return Dataset("glosses", "cosine", rows[2000:], rows[:2000])


def _glosses_768() -> Dataset:
    """As many definitions as two cores embed in about 20 minutes."""
    rows = cached(CACHE / "glosses-768-42000.npy", lambda: _by_mpnet(definitions()[:42_000]))
    return Dataset("glosses-768", "cosine", rows[2000:], rows[:2000])


def _webster_phrases() -> list[str]:
    """The clauses of GCIDE, which is Webster's dictionary of 1913 (GPL), in a fixed order."""
    text = gzip.decompress(GCIDE.read_bytes()).decode(errors="replace")
    # Etymologies, pronunciations, authors, asides and the marks of links.
    text = re.sub(r"\[[^\]]*\]|\\[^\\\n]*\\|--[A-Z][\w .]*|\([^)]*\)|[{}]", " ", text)
    clauses = {
        clause.strip(" .")
        for paragraph in text.split("\n\n")
        for clause in re.split(r"[.;]\s", " ".join(paragraph.split()))
    }
    plain = sorted(
        c for c in clauses if re.fullmatch(r"[A-Za-z ,'-]+", c) and 3 <= c.count(" ") < 24
    )
    random.Random(0).shuffle(plain)
    return plain


def _dictionaries() -> Dataset:
    """Over three times the rows of `glosses`, since unlike queries are harder in a larger table."""
    more = cached(CACHE / "webster.npy", lambda: _by_minilm(_webster_phrases()[:260_000]))
    rows = np.concatenate([_glosses().vectors, more[2000:]])
    return Dataset("dictionaries", "cosine", rows, more[:2000])


def _head_words() -> Iterator[str]:
    return (sense["word"] for sense in glosses.senses())


def _asked_with(name: str, texts: Callable[[], Iterable[str]]) -> Dataset:
    """The rows of `glosses` or, by the end of `name`, of `glosses-768`, with other queries."""
    data, embed = (_glosses_768, _by_mpnet) if name.endswith("-768") else (_glosses, _by_minilm)

    def make() -> Matrix:
        chosen = np.random.default_rng(0).choice(sorted(set(texts())), 2000, replace=False)
        return embed(chosen.tolist())

    return replace(data(), name=name, queries=cached(CACHE / f"{name}.npy", make))


MAKERS: dict[str, Callable[[], Dataset]] = {
    "fashion": _fashion,
    "sift": _sift,
    "sift-rotated": _rotated_sift,
    "glosses": _glosses,
    "dictionaries": _dictionaries,
    "glosses-768": _glosses_768,
    "glosses-ip": lambda: replace(_glosses(), name="glosses-ip", metric="inner_product"),
    "words": lambda: _asked_with("words", _head_words),
    "words-768": lambda: _asked_with("words-768", _head_words),
    "sentences": lambda: _asked_with("sentences", glosses.sentences),
    "sentences-768": lambda: _asked_with("sentences-768", glosses.sentences),
}


def _from_file(path: Path) -> Dataset:
    if path.suffix == ".fvecs":  # Each row is its length, and then its values.
        values = np.fromfile(path, np.float32)
        rows = values.reshape(-1, 1 + values[:1].view(np.int32)[0])[:, 1:].copy()
        queries = min(10_000, len(rows) // 50)
        return Dataset(path.stem, "l2", rows[:-queries], rows[-queries:])
    import h5py

    with h5py.File(path) as file:
        metrics = {"euclidean": "l2", "angular": "cosine", "dot": "inner_product"}
        vectors, tests = (np.asarray(file[part], np.float32) for part in ("train", "test"))
        return Dataset(path.stem, metrics[file.attrs["distance"]], vectors, tests)


def load(name: str) -> Dataset:
    """One of MAKERS, or the path of an .fvecs file or of an HDF5 file of ann-benchmarks."""
    if name in MAKERS:
        return MAKERS[name]()
    if not Path(name).is_file():
        sys.exit(f"{name} is neither a file nor one of {', '.join(MAKERS)}")
    return _from_file(Path(name))
