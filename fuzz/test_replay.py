"""Each fuzzer's corpus, and seeded mutations of it, against the optimised GCC build.

The corpus is the seeds, the past findings, and whatever `make fuzz` has left in build/fuzz.
"""

import random
import subprocess
from pathlib import Path

import pytest

from seeds import Seeds, make_seeds

ROOT = Path(__file__).parents[1]
TARGETS = [
    "avro",
    "deletions",
    "filter",
    "input",
    "payload",
    "row",
    "schema",
    "split",
    "text",
    "text-index",
]
MUTANTS = 1500


@pytest.fixture(scope="module")
def seeds() -> Seeds:
    made = make_seeds()
    assert sorted(made) == TARGETS
    return made


def mutate(corpus: list[bytes], chance: random.Random) -> bytes:
    data = bytearray(chance.choice(corpus))
    for _ in range(chance.randint(1, 3)):
        # Headers and footers hold most of the structure.
        reach = chance.choice([64, len(data)])
        at = chance.choice([1, -1]) * chance.randint(0, min(reach, len(data))) % (len(data) + 1)
        donor = chance.choice(corpus)
        start = chance.randrange(len(donor) + 1)
        piece = chance.choice([b"", b"\0", b"\xff" * 4, chance.randbytes(1), donor[start:][:8]])
        data[at : at + chance.choice([0, 1, len(piece), len(piece), 8, len(data)])] = piece
    return bytes(data)


@pytest.mark.parametrize("target", TARGETS)
def test_every_input_is_taken_or_refused(target: str, seeds: Seeds, tmp_path: Path) -> None:
    found = [*ROOT.glob(f"fuzz/findings/{target}/*"), *ROOT.glob(f"build/fuzz/corpus/{target}/*")]
    corpus = seeds[target] + [file.read_bytes() for file in found]
    chance = random.Random(target)
    inputs = corpus + [mutate(corpus, chance) for _ in range(MUTANTS)]
    for number, data in enumerate(inputs):
        (tmp_path / str(number)).write_bytes(data)

    command = [ROOT / "build/dev/fuzz/replay", Path(target), tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    lines = done.stdout.splitlines()
    assert done.returncode == 0, f"{tmp_path}/{lines[-1]}\n{done.stderr}"
    assert len(lines) == len(inputs)
    # No text is a syntax error to the tokenizer.
    outcomes = {"taken"} if target == "text" else {"taken", "refused"}
    assert {line.split()[1] for line in lines} == outcomes
