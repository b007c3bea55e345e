import json
import os
import subprocess

import pytest

from jvms import interop_command


@pytest.fixture(scope="session")
def jvm():
    command = interop_command("Driver")
    environment = os.environ | {"LC_ALL": "C.UTF-8"}  # For partitions' folders.
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
    ) as process:
        yield process


@pytest.fixture
def java(jvm, path):
    def ask(action, options=None, **more):
        """Asks about the table at `path`, unless `more` has another."""
        request = {"action": action, "path": str(path), "options": options or {}} | more
        jvm.stdin.write(json.dumps(request, default=str).encode() + b"\n")
        jvm.stdin.flush()
        answer = json.loads(jvm.stdout.readline())
        assert "error" not in answer, answer["error"]
        return answer["rows"]

    return ask
