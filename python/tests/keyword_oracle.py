"""Made-up text, and BM25 and Paimon's rankers written plainly, without lakevec."""

import math
from collections import Counter, defaultdict

import numpy as np
import pytest

# No stemmer changes these, and the tokenizer does not cut them.
WORDS = [a + b + c for a in "bdfgkmp" for b in "aiou" for c in "bfkmpx"]


def sentences(random, count, longest=12):
    """Words by Zipf's law, so that some are in most rows and some in few."""
    odds = 1 / np.arange(1, len(WORDS) + 1)
    lengths = random.integers(1, longest + 1, count)
    words = iter(random.choice(WORDS, lengths.sum(), p=odds / odds.sum()))
    return [" ".join(next(words) for _ in range(length)) for length in lengths]


def bm25(texts, query):
    """The score of each key of `texts` whose text has a word of the query."""
    rows = {key: text.split() for key, text in texts.items() if text}
    scores = defaultdict(float)
    mean = sum(map(len, rows.values())) / max(len(rows), 1)
    for word, repeats in Counter(query.split()).items():
        having = {key: own.count(word) for key, own in rows.items() if word in own}
        idf = math.log(1 + (len(rows) - len(having) + 0.5) / (len(having) + 0.5))
        for key, count in having.items():
            norm = 1.2 * (0.25 + 0.75 * len(rows[key]) / mean)
            scores[key] += repeats * idf * count * 2.2 / (count + norm)
    return dict(scores)


def scores_of(hits, column="_score"):
    ids = hits["id"].to_pylist()
    assert len(set(ids)) == len(ids)
    return dict(zip(ids, hits[column].to_pylist(), strict=True))


def assert_best(hits, expected, k):
    """The hits have the k best of the `expected` scores, in order. Ties may go either way."""
    found = scores_of(hits)
    assert found == pytest.approx({key: expected[key] for key in found}, rel=1e-5)
    assert list(found.values()) == pytest.approx(sorted(expected.values())[::-1][:k], rel=1e-5)


def fuse(routes, weights, ranker):
    """Each route maps its hits, the best first, to their scores."""
    fused = defaultdict(float)
    for route, weight in zip(routes, weights, strict=True):
        scores = list(route.values())
        for place, (key, score) in enumerate(route.items()):
            if ranker == "rrf":
                fused[key] += weight / (60 + scores.index(score) + 1)
            elif ranker == "mrr":
                fused[key] += weight / (place + 1)
            else:
                spread = max(scores) - min(scores)
                fused[key] += weight * ((score - min(scores)) / spread if spread else 1)
    return dict(fused)
