"""Searches that are harder than those for a table's own rows, each with its right answer.

The stopping rule's weights were fitted to the scenarios in TUNED. Those in HELD_OUT only check it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import numpy.typing as npt

import corpus
import glosses
from corpus import Dataset, Ids, Matrix, ranks
from measure import K, distances, nearest, unit

DIM = 48
QUERIES = 1000


@dataclass
class Case:
    name: str
    data: Dataset
    queries: Matrix
    k: int = K
    where: tuple[str, npt.NDArray[np.bool_]] | None = None
    """A filter, and the rows that pass it."""
    group_size: int | None = None
    """Groups by the column `group`, whose groups are runs of this many rows."""

    @property
    def search(self) -> dict[str, Any]:
        if self.group_size:
            return {"group_by": "group"}
        return {"where": self.where[0]} if self.where else {}

    @cached_property
    def truth(self) -> Ids:
        if not self.group_size:
            return nearest(self.data, self.queries, self.k, self.where[1] if self.where else None)
        scores = distances(self.data.metric, self.queries, self.data.vectors)
        by_group = scores.reshape(len(scores), -1, self.group_size)
        groups = np.argsort(by_group.min(axis=2), axis=1)[:, : self.k]
        best = np.take_along_axis(by_group.argmin(axis=2), groups, 1)
        return np.asarray(groups * self.group_size + best, np.int64)


@dataclass
class Scenario:
    """One table, and the searches of it."""

    data: Dataset
    cases: list[Case]
    columns: dict[str, npt.NDArray[Any]] = field(default_factory=dict)

    @property
    def rows(self) -> dict[str, npt.NDArray[Any]]:
        vectors = self.data.vectors
        return {"id": np.arange(len(vectors)), "embedding": vectors, **self.columns}


def _noise(random: np.random.Generator, rows: int, dim: int = DIM) -> Matrix:
    return random.standard_normal((rows, dim), np.float32)


def _around(random: np.random.Generator, centers: Matrix, rows: int, spread: float) -> Matrix:
    chosen = centers[random.integers(0, len(centers), rows)]
    return np.asarray(chosen + spread * _noise(random, rows), np.float32)


def _topics(spread: float) -> Scenario:
    """1,500 topics of about 200 rows, and a tag that has nothing to do with them."""
    random = np.random.default_rng(1)
    centers = _noise(random, 1500)
    rows, queries = (_around(random, centers, count, spread) for count in (300_000, QUERIES))
    data = Dataset(f"topics-{spread}", "cosine", rows, queries)
    tag = random.integers(0, 100, len(rows))
    return Scenario(
        data,
        [
            Case("like the rows", data, queries),
            *(
                Case(f"a filter passes {n}%", data, queries, K, (f"tag < {n}", tag < n))
                for n in (10, 5, 3, 1)
            ),
            Case("k = 1,000", data, queries[:100], 1000),
            Case("k = 300", data, queries[:200], 300),
            Case("about no topic", data, _noise(random, QUERIES)),
            Case("about two topics", data, (queries + queries[::-1]) / 2),
        ],
        {"tag": tag},
    )


def _documents() -> Scenario:
    """2,000 documents of 100 chunks."""
    random = np.random.default_rng(2)
    centers, group = _noise(random, 2000), np.arange(200_000) // 100
    rows = centers[group] + np.float32(0.5) * _noise(random, len(group))
    data = Dataset("documents", "cosine", rows, _around(random, centers, 400, 0.5))
    cases = [
        Case(f"the best of {k} groups", data, data.queries, k, group_size=100) for k in (K, 2, 50)
    ]
    return Scenario(data, cases, {"group": group})


def _tenant(percent: float) -> Scenario:
    """One tenant has few of the rows, and they are more spread out than the others."""
    random = np.random.default_rng(3)
    own = np.arange(60_000) < 600 * percent
    rows, centers = _around(random, _noise(random, 300), len(own), 0.35), _noise(random, 30)
    rows[own] = _around(random, centers, int(own.sum()), 1.5)
    data = Dataset(f"tenant-{percent}%", "cosine", rows, _around(random, centers, QUERIES, 1.5))
    cases = [
        Case("the tenant's queries", data, data.queries),
        Case("and only its rows", data, data.queries, K, ("tenant = 1", own)),
    ]
    return Scenario(data, cases, {"tenant": own.astype(np.int64)})


def _outliers(metric: str) -> Scenario:
    """Too few rows to get centroids or codewords of their own lie far out, in a few directions."""
    random = np.random.default_rng(13)
    rows = unit(_around(random, _noise(random, 300), 100_000, 0.35))
    outliers = np.zeros((200 + QUERIES, DIM), np.float32)
    outliers[:, :8] = 0.7 * _noise(random, len(outliers), 8)
    rows[:200] = outliers[:200]
    data = Dataset(f"outliers-{metric}", metric, rows, outliers[200:])
    return Scenario(data, [Case("like the outliers", data, data.queries)])


def _phrases(kind: str) -> Matrix:
    """Embeds what people might type, made from WordNet's head words."""
    random = np.random.default_rng(4)
    words = sorted({sense["word"] for sense in glosses.senses() if len(sense["word"]) > 3})
    texts = []
    for word, other in random.choice(words, (QUERIES, 2)).tolist():
        at = int(random.integers(1, len(word) - 1))
        phrases = {
            "questions": f"what does {word} mean and where is it used?",
            "typos": word[:at] + word[at + 1] + word[at] + word[at + 2 :],
            "pairs": f"{word} or {other}",
        }
        texts.append(phrases[kind])
    return glosses.Encoder().embed(texts)


def _text(name: str) -> Scenario:
    data = corpus.load(name)
    random = np.random.default_rng(5)
    tag = random.integers(0, 100, len(data.vectors))
    words = corpus.load("words").queries
    cases = [
        Case("like the rows", data, data.queries),
        Case("words", data, words),
        Case("sentences", data, corpus.load("sentences").queries),
        Case("words, k = 1", data, words, 1),
        Case("words, k = 100", data, words[:500], 100),
        Case("words, a filter passes 30%", data, words, K, ("tag < 30", tag < 30)),
        *(
            Case(kind, data, data.cached(kind, partial(_phrases, kind)))
            for kind in ("questions", "typos", "pairs")
        ),
        Case("the mean of 20 rows", data, random.choice(data.queries, (QUERIES, 20)).mean(axis=1)),
    ]
    return Scenario(data, cases, {"tag": tag})


def _minorities(metric: str) -> Scenario:
    """Text embeddings, and three groups of 400 rows that vary in only a few directions."""
    text = corpus.load("glosses").vectors
    random, dim = np.random.default_rng(7), text.shape[1]
    basis = _noise(random, 6, dim) / 50

    def draw(count: int) -> dict[str, Matrix]:
        sparse, narrow = np.zeros((2, count, dim), np.float32)
        elements = np.argsort(random.random((count, 40)))[:, :4]
        np.put_along_axis(sparse, elements, random.random((count, 4), np.float32), 1)
        narrow[:, :8] = _noise(random, count, 8) / 3
        low_rank = np.asarray(_noise(random, count, 6) @ basis, np.float32)
        return {"sparse": sparse, "few dimensions": narrow, "low rank": low_rank}

    rows = np.concatenate([unit(text), *draw(400).values()])
    data = Dataset(f"minorities-{metric}", metric, rows, rows[:0])
    cases = [Case(name, data, queries) for name, queries in draw(400).items()]
    return Scenario(data, cases)


def _images() -> Scenario:
    data = corpus.load("fashion")
    images = data.queries[:QUERIES].reshape(-1, 28, 28)
    grain = 60 * _noise(np.random.default_rng(6), QUERIES, 784).reshape(images.shape)
    changed = {
        "upside down": images[:, ::-1],
        "on their side": images.transpose(0, 2, 1),
        "off centre": np.roll(images, 4, axis=2),
        "grainy": images + grain,
        "negatives": 255 - images,
        "half covered": images * (np.arange(28) < 14),
    }
    cases = [
        Case(name, data, np.asarray(pixels, np.float32).reshape(QUERIES, -1))
        for name, pixels in changed.items()
    ]
    return Scenario(data, [Case("like the rows", data, data.queries[:2000]), *cases])


def _short_text() -> Scenario:
    """Text embeddings cut to their 64 leading components, as people do to save space."""
    text, random = corpus.load("glosses"), np.random.default_rng(8)
    mean = text.vectors.mean(axis=0)
    leading = np.linalg.eigh(np.cov(text.vectors[::10].T))[1][:, -64:].astype(np.float32)
    rows, like, words = (
        (vectors - mean) @ leading
        for vectors in (text.vectors, text.queries[:QUERIES], corpus.load("words").queries)
    )
    data = Dataset("short-text", "l2", rows, like)
    plus, minus, start = random.choice(words, (3, QUERIES))
    side = rows[:, -1] > 0
    cases = [
        Case("like the rows", data, like),
        Case("words", data, words[:QUERIES]),
        Case("words, k = 1,000", data, words[:100], 1000),
        Case("words, in one half of space", data, words[:QUERIES], K, ("side = 1", side)),
        Case("analogies", data, start - minus + plus),
        Case("opposites", data, -like),
    ]
    return Scenario(data, cases, {"side": side.astype(np.int64)})


def _without_the_longest(data: Dataset, queries: Matrix, percent: int) -> Case:
    """Needs the column `length`. The longest rows are the most popular items, and most hits."""
    passes = _length_ranks(data) < 1 - percent / 100
    where = (f"length < {1 - percent / 100}", passes)
    return Case(f"without the longest {percent}%", data, queries, K, where)


def _length_ranks(data: Dataset) -> npt.NDArray[Any]:
    return ranks(np.linalg.norm(data.vectors, axis=1))


def _shop() -> Scenario:
    """Items in 40 departments of uneven shelves. A popular item has a longer vector."""
    random = np.random.default_rng(9)
    shelves = _around(random, _noise(random, 40), 2000, 0.7)
    sizes = random.lognormal(0, 1, len(shelves))
    shelf = random.choice(len(shelves), 100_000, p=sizes / sizes.sum())
    lengths = random.lognormal(0, 0.2, (len(shelf), 1))
    rows = ((shelves[shelf] + 0.5 * _noise(random, len(shelf))) * lengths).astype(np.float32)
    data = Dataset("shop", "inner_product", rows, _around(random, shelves, QUERIES, 0.5))
    shoppers = random.choice(rows, (QUERIES, 5)).mean(axis=1)
    stocked = shelf % 4 == 0
    cases = [
        Case("like the rows", data, data.queries),
        Case("shoppers", data, shoppers),
        Case("shoppers, k = 200", data, shoppers[:200], 200),
        Case("a quarter of the shelves", data, shoppers, K, ("stocked = 1", stocked)),
        *(_without_the_longest(data, shoppers, percent) for percent in (5, 30)),
    ]
    columns = {"stocked": stocked.astype(np.int64), "length": _length_ranks(data)}
    return Scenario(data, cases, columns)


def _factors() -> Scenario:
    """Items and users as a matrix factorization gives them: no clusters, and uneven lengths."""
    random = np.random.default_rng(11)
    decay = np.sqrt(np.arange(1, 65, dtype=np.float32))
    lengths = random.lognormal(0, 0.4, (60_000, 1)).astype(np.float32)
    items = np.asarray(_noise(random, len(lengths), 64) / decay * lengths, np.float32)
    users = np.asarray(_noise(random, QUERIES, 64) / decay, np.float32)
    data = Dataset("factors", "inner_product", items, users)
    cases = [Case("users", data, users), _without_the_longest(data, users, 5)]
    return Scenario(data, cases, {"length": _length_ranks(data)})


def _images_by_product() -> Scenario:
    """No element of a row is negative, so most queries have the same few bright images for hits."""
    images = corpus.load("fashion")
    like = images.queries[:QUERIES]
    data = Dataset("fashion-ip", "inner_product", images.vectors, like)
    cases = [
        Case("like the rows", data, like),
        Case("less the mean image", data, like - images.vectors.mean(axis=0)),
        Case("one less another", data, like - like[::-1]),
        _without_the_longest(data, like, 5),
    ]
    return Scenario(data, cases, {"length": _length_ranks(data)})


def _boosted_text() -> Scenario:
    """Text embeddings that are scaled by a boost, so that inner product favours some rows."""
    text, random = corpus.load("glosses"), np.random.default_rng(12)
    rows = unit(text.vectors[::2])
    rows *= 1 + random.exponential(0.15, (len(rows), 1)).astype(np.float32)
    words = corpus.load("words").queries[:QUERIES]
    data = Dataset("boosted-text", "inner_product", rows, text.queries[:QUERIES])
    cases = [
        Case("like the rows", data, data.queries),
        Case("words", data, words),
        Case("words, k = 3", data, words, 3),
        Case("one word less another", data, words - words[::-1]),
        _without_the_longest(data, words, 20),
    ]
    return Scenario(data, cases, {"length": _length_ranks(data)})


def _silhouettes() -> Scenario:
    """Images as 0 or 1 for every fourth pixel, under cosine."""
    images, random = corpus.load("fashion"), np.random.default_rng(10)
    rows, like = (
        (pixels.reshape(-1, 28, 28)[:, ::2, ::2] > 60).reshape(len(pixels), -1).astype(np.float32)
        for pixels in (images.vectors, images.queries[:QUERIES])
    )
    # A little noise breaks the ties, of which the right answer could have either.
    rows += 0.05 * _noise(random, *rows.shape)
    data = Dataset("silhouettes", "cosine", rows, like)
    is_small = rows.sum(axis=1) < np.quantile(rows.sum(axis=1), 0.3)
    cases = [
        Case("like the rows", data, like),
        Case("two at once", data, np.maximum(like, like[::-1])),
        Case("speckled", data, np.abs(like - (random.random(like.shape) < 0.15), dtype=np.float32)),
        Case("only small ones", data, like, K, ("small = 1", is_small)),
        Case("k = 500", data, like[:100], 500),
    ]
    return Scenario(data, cases, {"small": is_small.astype(np.int64)})


TUNED: dict[str, Callable[[], Scenario]] = {
    "glosses": partial(_text, "glosses"),
    "glosses-ip": partial(_text, "glosses-ip"),
    "dictionaries": partial(_text, "dictionaries"),
    "fashion": _images,
    "topics": partial(_topics, 0.35),
    "loose-topics": partial(_topics, 0.7),
    "documents": _documents,
    "minorities": partial(_minorities, "cosine"),
    "minorities-ip": partial(_minorities, "inner_product"),
    "shop": _shop,
    "factors": _factors,
    "fashion-ip": _images_by_product,
    **{f"tenant-{percent}": partial(_tenant, percent) for percent in (0.2, 2, 5, 20)},
    "outliers": partial(_outliers, "l2"),
    "outliers-ip": partial(_outliers, "inner_product"),
}
HELD_OUT: dict[str, Callable[[], Scenario]] = {
    "short-text": _short_text,
    "silhouettes": _silhouettes,
    "boosted-text": _boosted_text,
}
SCENARIOS = TUNED | HELD_OUT
