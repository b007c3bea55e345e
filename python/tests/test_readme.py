import re
import shlex
import subprocess
import sys
from pathlib import Path

import lakevec

README = (Path(__file__).parents[2] / "README.md").read_text()


def test_the_example_runs_and_does_what_it_says(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(re.search(r"```python\n(.*?)```", README, re.S)[1], names)
    ids = names["hits"]["id"].to_pylist()
    assert ids[3] == 50_000
    assert 7 not in ids
    assert len(lakevec.open("items")) == 50_000

    commands = re.findall(r"^lakevec (\w+ items.*)$", README, re.M)
    assert commands
    for command in commands:
        subprocess.run(
            [Path(sys.executable).with_name("lakevec"), *shlex.split(command)], check=True
        )
