"""Keyword search beside Tantivy, and hybrid search beside LanceDB. Row 26."""

import argparse
import gzip
import re
import statistics
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import lancedb
import numpy as np
import pyarrow as pa
from lancedb.index import FTS, IvfSq

import corpus
import glosses
import lakevec
from contest import Searcher, least_width
from corpus import Dataset, Ids, Matrix
from measure import K, nearest, recall, seconds
from rivals import tantivy_index
from rivals.tantivy_index import Tantivy

QUERIES = 1000
HYBRID_QUERIES = 200
ROUNDS = 5
KERNEL_DOCS = Path("/usr/share/doc/linux-doc-6.1/Documentation")


@dataclass(frozen=True)
class Corpus:
    name: str
    texts: list[str]
    vectors: Matrix
    queries: dict[str, list[str]]

    def rows(self) -> pa.Table:
        embedding = pa.FixedSizeListArray.from_arrays(self.vectors.ravel(), self.vectors.shape[1])
        return pa.table({"id": range(len(self.texts)), "body": self.texts, "embedding": embedding})


def sample(texts: Iterable[str]) -> list[str]:
    usable = sorted({text for text in texts if tantivy_index.plain(text)})
    return list(np.random.default_rng(0).choice(usable, QUERIES, replace=False).tolist())


def wordnet() -> Corpus:
    data = corpus.load("glosses")
    queries = {
        "head words": sample(sense["word"] for sense in glosses.senses()),
        "sentences": sample(glosses.sentences()),
    }
    return Corpus("wordnet", corpus.definitions()[len(data.queries) :], data.vectors, queries)


def kernel_docs() -> Corpus:
    """The Linux kernel's manual (GPL 2.0). Each file is a row, embedded by its beginning."""
    files = sorted(KERNEL_DOCS.rglob("*.rst.gz"))
    texts = [gzip.decompress(file.read_bytes()).decode(errors="replace") for file in files]
    queries = {
        "headings": sample(h for t in texts for h in re.findall(r"^(\w.*)\n[-=~]{4,}$", t, re.M)),
        "sentences": sample(s for t in texts for s in re.findall(r"[A-Z][a-z ,]{30,120}\.", t)),
        "identifiers": sample(name for t in texts for name in re.findall(r"\b\w+_\w+\b", t)),
    }
    embed = partial(glosses.Encoder().embed, [text[:2000] for text in texts])
    vectors = corpus.cached(corpus.CACHE / f"kernel-docs-{len(texts)}.npy", embed)
    return Corpus("kernel-docs", texts, vectors, queries)


def in_turns(work: Mapping[str, Callable[[], object]]) -> dict[str, float]:
    """The median seconds of each, after a round that warms them."""
    rounds = [{name: seconds(own) for name, own in work.items()} for _ in range(ROUNDS + 1)]
    return {name: statistics.median(times[name] for times in rounds[1:]) for name in work}


def report(what: str, ours: float, theirs: float, rival: str, more: str = "") -> None:
    unit, scale = ("µs", 1e6) if ours < 1e-2 else ("ms", 1e3)
    times = f"{ours * scale:.0f} {unit}, against {theirs * scale:.0f}"
    print(f"  {what:24} {theirs / ours:6.2f}x {rival} ({times}){more}", flush=True)


def compare_builds(data: Corpus, table: lakevec.Table, folder: Path) -> None:
    rows, threads = tantivy_index.documents(data.texts), lakevec.configure().threads
    times = in_turns(
        {
            # A new handle reads the text from the table's files.
            "ours": lambda: lakevec.open(folder / "t").add_text_index("body", replace=True),
            "theirs": lambda: Tantivy(Path(tempfile.mkdtemp(dir=folder)), rows, threads),
        }
    )
    theirs = sum(file.stat().st_size for file in next(folder.glob("tmp*")).iterdir())
    sizes = f"; {table.info().text_indexes[0].bytes / 2**20:.1f} MiB, against {theirs / 2**20:.1f}"
    report("build", times["ours"], times["theirs"], "Tantivy", sizes)


def compare_queries(table: lakevec.Table, rival: Tantivy, name: str, queries: list[str]) -> None:
    plain = [tantivy_index.plain(query) for query in queries]

    def ours() -> list[Any]:
        return [table.search(text=query, k=K, columns=["id"])["id"] for query in queries]

    def theirs() -> list[list[int]]:
        return [rival.search(query) for query in plain]

    times = in_turns({"ours": ours, "theirs": theirs})
    batch = in_turns({"ours": partial(table.search, text=queries, k=K, columns=["id"])})["ours"]
    pairs = [
        (set(own.to_pylist()), set(other)) for own, other in zip(ours(), theirs(), strict=True)
    ]
    shared = sum(len(own & other) for own, other in pairs) / sum(len(other) for _, other in pairs)
    more = f"; {shared:.0%} of its hits; {len(queries) / batch:,.0f} queries/s in a batch"
    report(name, times["ours"] / len(queries), times["theirs"] / len(queries), "Tantivy", more)


def compare_hybrid(data: Corpus, table: lakevec.Table, folder: Path) -> None:
    texts = data.queries["sentences"][:HYBRID_QUERIES]
    queries = glosses.Encoder().embed(texts)
    truth = nearest(Dataset(data.name, "cosine", data.vectors, queries), queries, K)
    lance = lancedb.connect(folder / "lance").create_table("t", data.rows())
    lance.create_index("embedding", config=IvfSq(distance_type="cosine"))
    lance.create_index("body", config=FTS())

    def tuned(search: Any, refine: int, width: int) -> Any:
        search = search.distance_type("cosine").limit(K).nprobes(width)
        return search.refine_factor(refine) if refine else search

    def by_vectors(refine: int, some: Matrix, width: int) -> Ids:
        searches = (tuned(lance.search(q), refine, width).select(["id", "_distance"]) for q in some)
        return np.array([search.to_arrow()["id"].to_numpy() for search in searches])

    def theirs(refine: int, width: int) -> None:
        for query, text in zip(queries, map(tantivy_index.plain, texts), strict=True):
            search = lance.search(query_type="hybrid").vector(query).text(text)
            tuned(search, refine, width).select(["id"]).to_arrow()

    def ours() -> None:
        for query, text in zip(queries, texts, strict=True):
            table.search(query, K, text=text, columns=["id"])

    rivals = {}
    for refine in (0, 2):
        if width := least_width(Searcher("", partial(by_vectors, refine), 2048), queries, truth):
            rivals[f"refine {refine}"] = partial(theirs, refine, width)
    times = in_turns({"ours": ours, **rivals})
    found = table.search(queries, K, columns=["id"])["id"].to_numpy().reshape(-1, K)
    more = f"; recall {recall(found, truth):.3f} by vectors"
    best = min(times[name] for name in rivals)
    report("hybrid, sentences", times["ours"] / len(texts), best / len(texts), "LanceDB", more)


def main() -> None:
    makers = {"wordnet": wordnet, "kernel-docs": kernel_docs}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", default=list(makers), choices=list(makers))
    parser.add_argument("--no-hybrid", action="store_true", help="leave LanceDB out")
    arguments = parser.parse_args()
    for name in arguments.data:
        data = makers[name]()
        print(
            f"{name}: {len(data.texts):,} rows, {sum(map(len, data.texts)) / 1e6:.1f} M characters"
        )
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            table = lakevec.create(folder / "t", data.rows())
            compare_builds(data, table, folder)
            # One thread makes one segment, which is the quickest to search.
            rows = tantivy_index.documents(data.texts)
            rival = Tantivy(Path(tempfile.mkdtemp(dir=folder)), rows, threads=1)
            for kind, queries in data.queries.items():
                compare_queries(table, rival, kind, queries)
            if not arguments.no_hybrid:
                compare_hybrid(data, table, folder)


if __name__ == "__main__":
    main()
