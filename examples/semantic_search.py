"""Finds words by their meaning, edits the dictionary, and searches it again.

The definitions are WordNet's, by Princeton University. The default model is all-MiniLM-L6-v2, by
Sentence Transformers; the first run downloads its 90 MB.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import pyarrow as pa

import glosses
import lakevec

QUESTIONS = [
    "a striped horse from Africa",
    "something that keeps the rain off your head",
    "coffee with hot milk",
]
NEW_WORD = {
    "id": "new-1",
    "word": "bubble tea",
    "topic": "food",
    "definition": "a sweet cold tea from Taiwan with chewy balls of tapioca",
}


def load(path: Path, topics: list[str], encoder: glosses.Encoder) -> lakevec.Table:
    rows = pa.Table.from_pylist([sense for sense in glosses.senses() if sense["topic"] in topics])
    print(f"Embedding {len(rows):,} definitions...", flush=True)
    vectors = encoder.embed(rows["definition"].to_pylist())
    columns = rows.to_pydict() | {"embedding": vectors}
    # Two models' vectors cannot be compared, so the table notes whose it holds.
    return lakevec.create(path, columns, metric="cosine", options={"example.model": encoder.name})


def ask(table: lakevec.Table, encoder: glosses.Encoder, question: str) -> None:
    print(f"> {question}")
    for hit in table.search(encoder.embed([question])[0], k=3).to_pylist():
        print(f"  {hit['_distance']:.2f}  {hit['word']}: {hit['definition']}")


def edit(table: lakevec.Table, encoder: glosses.Encoder) -> None:
    def save(sense: dict[str, str]) -> None:
        table.upsert([sense | {"embedding": encoder.embed([sense["definition"]])[0]}])

    question = "a Taiwanese drink with tapioca pearls"
    print("\nWordNet has no word for this:")
    ask(table, encoder, question)

    print("\nAfter an upsert of one:")
    save(NEW_WORD)
    ask(table, encoder, question)

    print("\nAfter an upsert that defines it better:")
    save(NEW_WORD | {"definition": "a Taiwanese drink of tea, milk and tapioca pearls"})
    ask(table, encoder, question)

    print("\nAfter its delete:")
    table.delete([NEW_WORD["id"]])
    ask(table, encoder, question)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", nargs="*", default=QUESTIONS, help="meanings to look for")
    parser.add_argument(
        "--topics",
        nargs="+",
        choices=glosses.TOPICS,
        default=["animal", "artifact", "food"],
        metavar="TOPIC",
        help="any of %(choices)s (default: animal artifact food)",
    )
    parser.add_argument(
        "--all", dest="topics", action="store_const", const=glosses.TOPICS, help="every topic"
    )
    parser.add_argument("--model", default=glosses.MODEL, help="on Hugging Face, or a folder")
    parser.add_argument("--table", type=Path, help="keep the table here, or reuse it as it is")
    arguments = parser.parse_args()
    if not glosses.FOLDER.is_dir():
        sys.exit(f"{glosses.FOLDER} is missing; install Debian's wordnet-base")

    encoder = glosses.Encoder(arguments.model)
    with tempfile.TemporaryDirectory() as scratch:
        path = arguments.table or Path(scratch, "wordnet")
        try:
            table = lakevec.open(path)
        except lakevec.NotFoundError:
            table = load(path, arguments.topics, encoder)
        if table.info().options.get("example.model") != encoder.name:
            sys.exit(f"{path} was not filled by {encoder.name}; name another --table")
        print(f"The table has {len(table):,} definitions.\n")
        for question in arguments.questions:
            ask(table, encoder, question)
        edit(table, encoder)


if __name__ == "__main__":
    main()
