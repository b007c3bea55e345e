"""WordNet's definitions, and a sentence model to embed them.

WordNet 3.0 is Princeton University's (WordNet licence), as Debian's wordnet-base has it.
all-MiniLM-L6-v2 is by Sentence Transformers (Apache 2.0).
"""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import numpy.typing as npt

FOLDER = Path("/usr/share/wordnet")
MODEL = "Xenova/all-MiniLM-L6-v2"  # The ONNX form of sentence-transformers' model.
# WordNet's files of nouns, which are numbered from 3.
NOUN_TOPICS = (
    *("top", "act", "animal", "artifact", "attribute", "body", "cognition", "communication"),
    *("event", "feeling", "food", "group", "location", "motive", "object", "person", "phenomenon"),
    *("plant", "possession", "process", "quantity", "relation", "shape", "state", "substance"),
    "time",
)
TOPICS = (*NOUN_TOPICS, "verb", "adj", "adv")


def _entries() -> Iterator[tuple[str, str]]:
    """The part of speech and the line of each meaning. Indented lines are the licence."""
    for part in ("noun", "verb", "adj", "adv"):
        lines = (FOLDER / f"data.{part}").read_text().splitlines()
        yield from ((part, line) for line in lines if not line.startswith(" "))


def senses() -> Iterator[dict[str, str]]:
    """Each meaning's id, first word, topic and definition, without its example sentences."""
    for part, line in _entries():
        offset, file, _, _, word, rest = line.split(" ", 5)
        yield {
            "id": f"{part}-{offset}",
            "word": word.partition("(")[0].replace("_", " "),
            "topic": NOUN_TOPICS[int(file) - 3] if part == "noun" else part,
            "definition": re.split(r'[;:] *"', rest.split("|", 1)[1])[0].strip(),
        }


def examples() -> Iterator[tuple[str, str]]:
    """Each example sentence, after the id of the meaning that it shows."""
    for part, line in _entries():
        for sentence in re.findall(r'"([^"]+)"', line.split("|", 1)[1]):
            yield f"{part}-{line.split(' ', 1)[0]}", sentence


def sentences() -> Iterator[str]:
    return (sentence for _, sentence in examples())


class Encoder:
    """A model whose embedding is the mean over the tokens, from Hugging Face or from a folder.

    Either has tokenizer.json and onnx/model.onnx.
    """

    def __init__(self, model: str = MODEL) -> None:
        # Otherwise ONNX Runtime reports its use to Microsoft, from the import on.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from huggingface_hub import hf_hub_download
        from tokenizers import Tokenizer

        def file(name: str) -> str:
            return str(Path(model, name) if Path(model).is_dir() else hf_hub_download(model, name))

        self.name = model
        self._tokenizer = Tokenizer.from_file(file("tokenizer.json"))
        self._tokenizer.no_padding()
        options = onnxruntime.SessionOptions()
        # Threads that spin while they wait make it slower wherever the cores are shared.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(file("onnx/model.onnx"), options)

    def tokens(self, texts: Sequence[str]) -> list[list[int]]:
        return [text.ids for text in self._tokenizer.encode_batch(texts)]

    def embed(self, texts: Sequence[str]) -> npt.NDArray[np.float32]:
        """A row for each text, not normalized."""
        tokens = self.tokens(texts)
        lengths = np.array([len(ids) for ids in tokens])
        wanted = [input.name for input in self._session.get_inputs()]
        means: dict[int, npt.NDArray[np.float32]] = {}
        for length in np.unique(lengths):  # So that no batch needs padding.
            rows = np.flatnonzero(lengths == length)
            for batch in np.split(rows, range(64, len(rows), 64)):
                ids = np.array([tokens[row] for row in batch])
                known = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
                states = self._session.run(None, {name: known[name] for name in wanted})[0]
                means.update(zip(batch, states.mean(axis=1), strict=True))
        return np.array([means[row] for row in range(len(texts))], np.float32)
