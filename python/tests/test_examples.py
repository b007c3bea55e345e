"""The examples, run as a user would but at a small size. peers/ has the one that needs pypaimon."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance

import lakevec

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(script, *arguments, status=0):
    command = [sys.executable, EXAMPLES / script, *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == status, result.stderr
    return result


def answers(output):
    """For each question, its hits as (word, distance)."""
    return [
        [(word, float(distance)) for distance, word in re.findall(r"^  (\S+)  (.*?):", hits, re.M)]
        for hits in re.split(r"^> ", output, flags=re.M)[1:]
    ]


def pairs(output):
    return {tuple(sorted(pair)) for pair in re.findall(r"^  [-.\d]+  (.+)  (.+)$", output, re.M)}


def test_semantic_search_finds_meanings_and_shows_each_edit(path, tmp_path):
    arguments = ["coffee with hot milk", "--topics", "food", "--table", path]
    first = run("semantic_search.py", *arguments).stdout
    coffee, before, added, improved, deleted = answers(first)
    assert coffee[0][0] == "cafe au lait"
    assert before[0][0] == "tapioca pudding"
    assert added[0][0] == improved[0][0] == "bubble tea"
    assert improved[0][1] < added[0][1] < before[0][1]
    assert added[1:] == improved[1:] == before[:2]
    assert deleted == before
    assert len(lakevec.open(path)) == 2573

    again = run("semantic_search.py", *arguments).stdout
    assert first == "Embedding 2,573 definitions...\n" + again


def test_semantic_search_takes_a_folder_as_the_model_and_never_mixes_models(path):
    from huggingface_hub import hf_hub_download

    for name in "onnx/model.onnx", "tokenizer.json":
        folder = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", name)).parent
    arguments = ["an urge to steal things", "--topics", "motive", "--table", path]
    output = run("semantic_search.py", *arguments, "--model", folder).stdout
    assert answers(output)[0][0][0] == "kleptomania"
    assert "was not filled by" in run("semantic_search.py", *arguments, status=1).stderr


def test_near_duplicates_finds_the_copies_that_it_made_and_no_others():
    output = run("near_duplicates.py", "--count", "400", "--show", "99").stdout
    copies = {n: "lossy.jpg" if n % 20 else "large.png" for n in range(0, 400, 10)}
    assert pairs(output) == {(f"{n:04}-{kind}", f"{n:04}.png") for n, kind in copies.items()}


def test_near_duplicates_in_a_users_folder(tmp_path):
    assert "no pictures" in run("near_duplicates.py", tmp_path, status=1).stderr

    blobs = np.random.default_rng(0).integers(0, 256, (4, 6, 8, 3), np.uint8)
    photos = [Image.fromarray(pixels).resize((800, 600)) for pixels in blobs]
    for number, photo in enumerate(photos):
        photo.save(tmp_path / f"{number}.png")
    (tmp_path / "sent").mkdir()
    photos[0].resize((200, 150)).save(tmp_path / "sent/small one.JPG", quality=40)
    ImageEnhance.Brightness(photos[1]).enhance(0.7).save(tmp_path / "sent/dark.webp")
    upright = Image.Exif()
    upright[0x0112] = 6  # The orientation that a camera on its side records.
    photos[2].rotate(90, expand=True).save(tmp_path / "sent/turned.jpg", exif=upright)
    (tmp_path / "broken.jpg").write_text("not a picture")
    (tmp_path / "notes.txt").write_text("nor this")
    files = sorted(tmp_path.rglob("*"))

    result = run("near_duplicates.py", tmp_path)
    assert pairs(result.stdout) == {
        ("0.png", "sent/small one.JPG"),
        ("1.png", "sent/dark.webp"),
        ("2.png", "sent/turned.jpg"),
    }
    assert re.findall(r"Skipped (.*?):", result.stderr) == [str(tmp_path / "broken.jpg")]
    assert sorted(tmp_path.rglob("*")) == files


def test_hybrid_search_finds_what_neither_route_does():
    output = run("hybrid_search.py", "--topics", "adv", "--sentences", "400").stdout
    counts = {route: int(count) for count, route in re.findall(r"^ +(\d+)  (\w+)$", output, re.M)}
    assert counts["hybrid"] > counts["vectors"]
    ranks = re.findall(r"rank (\d+) by vectors, and (\d+) by keywords", output)
    assert ranks
    assert all(int(rank) > 5 for pair in ranks for rank in pair)
