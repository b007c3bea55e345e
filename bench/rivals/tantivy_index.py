"""Tantivy, with its English stemmer and with positions, as lakevec has them."""

import re
from pathlib import Path

import tantivy

from measure import K

HEAP_BYTES = 1 << 30  # So much that no segment is flushed early.


def documents(texts: list[str]) -> list[tantivy.Document]:
    """Making these in Python takes longer than indexing them, so it is not timed."""
    made = [tantivy.Document(body=text) for text in texts]
    for key, document in enumerate(made):
        document.add_unsigned("id", key)
    return made


def plain(query: str) -> str:
    """Without what its parser takes for syntax. This is not timed either."""
    return " ".join(re.findall(r"[^\W_]+", query.lower()))


class Tantivy:
    def __init__(self, folder: Path, rows: list[tantivy.Document], threads: int) -> None:
        schema = tantivy.SchemaBuilder()
        schema.add_text_field("body", tokenizer_name="en_stem", index_option="position")
        schema.add_unsigned_field("id", fast=True)
        self.index = tantivy.Index(schema.build(), str(folder))
        writer = self.index.writer(HEAP_BYTES, threads)
        for row in rows:
            writer.add_document(row)
        writer.commit()
        self.index.reload()
        self.searcher = self.index.searcher()

    def search(self, query: str) -> list[int]:
        """Counting the matches would turn its pruning off."""
        hits = self.searcher.search(self.index.parse_query(query, ["body"]), K, count=False).hits
        return list(self.searcher.fast_field_values("id", [address for _, address in hits]))
