"""Runs clang-tidy over a build's sources, skipping those that passed with the same inputs before.

Usage: tidy.py BUILD_FOLDER. The folder must be built, since Ninja's record tells each source's
headers.
"""

import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = [ROOT / "cli", ROOT / "fuzz", ROOT / "jvm", ROOT / "python/src", ROOT / "src"]
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "lakevec/clang-tidy")


@cache
def digest(file: Path) -> bytes:
    return hashlib.sha256(file.read_bytes()).digest()


def check(build: Path, version: bytes, entry: dict[str, str]) -> bool:
    arguments = entry["command"].split()
    target = arguments[arguments.index("-o") + 1]
    record = subprocess.check_output(["ninja", "-C", build, "-t", "deps", target], text=True)
    inputs = [build / line.strip() for line in record.splitlines() if line.startswith(" ")]
    key = hashlib.sha256(version + entry["command"].replace(str(ROOT), "").encode())
    for file in [ROOT / ".clang-tidy", *inputs]:
        key.update(digest(file))
    stamp = PASSED / key.hexdigest()
    if inputs and stamp.exists():
        return True
    result = subprocess.run(
        ["clang-tidy", "--quiet", "-p", build, entry["file"]], capture_output=True, text=True
    )
    if result.returncode == 0:
        stamp.touch()
    else:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    entries = json.loads((build / "compile_commands.json").read_text())
    ours = [e for e in entries if any(map(Path(e["file"]).is_relative_to, FOLDERS))]
    version = subprocess.check_output(["clang-tidy", "--version"]).splitlines()
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        run = partial(check, build, b"".join(line for line in version if b"version" in line))
        results = list(pool.map(run, ours))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    sys.exit(0 if results and all(results) else 1)


if __name__ == "__main__":
    main()
