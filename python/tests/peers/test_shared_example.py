import re
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[3] / "examples" / "shared_with_pypaimon.py"


def test_both_engines_see_each_step_of_the_example():
    output = subprocess.check_output([sys.executable, SCRIPT], text=True)
    for engine in "lakevec", "pypaimon":
        assert re.findall(rf"^  {engine}: +(\S+) rows; nearest: (.*)$", output, re.M) == [
            ("10,000", "item 7"),
            ("10,001", "item 7, renamed"),
            ("10,000", "a new item"),
        ]
    assert "files that wait for it: 1\n" in output
