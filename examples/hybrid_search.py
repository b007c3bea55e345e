"""Finds which meaning of a word a sentence uses: by vectors, by keywords, and by both.

Keywords find the word, but not which of its meanings. Vectors find the subject, but not the word.
The dictionary is WordNet, by Princeton University, whose example sentences say the right answers.
The model is all-MiniLM-L6-v2, by Sentence Transformers; the first run downloads its 90 MB.
"""

import argparse
import random
import sys
import tempfile
from pathlib import Path

import pyarrow as pa

import glosses
import lakevec

K = 5


def load(path: Path, topics: list[str], encoder: glosses.Encoder) -> lakevec.Table:
    senses = [sense for sense in glosses.senses() if sense["topic"] in topics]
    entries = [f"{sense['word']}: {sense['definition']}" for sense in senses]
    print(f"Embedding {len(entries):,} entries...", flush=True)
    ids = [sense["id"] for sense in senses]
    table = lakevec.create(path, {"id": ids, "entry": entries, "embedding": encoder.embed(entries)})
    table.add_text_index("entry")
    return table


def answered(hits: pa.Table, answers: list[str]) -> set[int]:
    """The numbers of the queries that have their answer among their hits."""
    return {hit["_query"] for hit in hits.to_pylist() if hit["id"] == answers[hit["_query"]]}


def compare(table: lakevec.Table, encoder: glosses.Encoder, count: int) -> None:
    known = set(table.to_arrow("id")["id"].to_pylist())
    examples = [example for example in glosses.examples() if example[0] in known]
    examples = random.Random(0).sample(examples, min(count, len(examples)))
    answers, sentences = [id for id, _ in examples], [sentence for _, sentence in examples]
    vectors = encoder.embed(sentences)

    hybrid = table.search(vectors, K, text=sentences, candidates=100, show_routes=True)
    found = {
        "vectors": answered(table.search(vectors, K), answers),
        "keywords": answered(table.search(text=sentences, k=K), answers),
        "hybrid": answered(hybrid, answers),
    }
    print(f"\nOf {len(examples):,} sentences, the right meaning is among the first {K} hits for:")
    for route, queries in found.items():
        print(f"  {len(queries):4}  {route}")

    only = found["hybrid"] - found["vectors"] - found["keywords"]
    print(f"\nFor {len(only)}, only the hybrid search has it, such as:")
    hits = [
        h for h in hybrid.to_pylist() if h["_query"] in only and h["id"] == answers[h["_query"]]
    ]
    for hit in hits[:5]:
        print(f"> {sentences[hit['_query']]}\n  {hit['entry']}")
        print(f"  rank {hit['_rank_embedding']} by vectors, and {hit['_rank_entry']} by keywords")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--topics",
        nargs="+",
        choices=glosses.TOPICS,
        default=["verb"],
        metavar="TOPIC",
        help="any of %(choices)s (default: verb)",
    )
    parser.add_argument("--sentences", type=int, default=1000, help="how many to try")
    arguments = parser.parse_args()
    if not glosses.FOLDER.is_dir():
        sys.exit(f"{glosses.FOLDER} is missing; install Debian's wordnet-base")

    encoder = glosses.Encoder()
    with tempfile.TemporaryDirectory() as scratch:
        table = load(Path(scratch, "wordnet"), arguments.topics, encoder)
        compare(table, encoder, max(1, arguments.sentences))


if __name__ == "__main__":
    main()
