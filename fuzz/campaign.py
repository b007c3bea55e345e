"""Runs each of libFuzzer's targets, from the inputs of seeds.py.

Usage: campaign.py BUILD_FOLDER [--seconds S] [--jobs N] [TARGET...]. A finding is left in
BUILD_FOLDER/findings. Once it is mended, it belongs in fuzz/findings/TARGET,
named .taken or .refused.
"""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from seeds import make_seeds


def _run(command: list[str], target: str) -> tuple[bool, float, list[str]]:
    """Whether it found nothing, its seconds of CPU, and its log."""
    settings = {"LAKEVEC_FUZZ_TARGET": target, "ARROW_DEFAULT_MEMORY_POOL": "system"}
    with subprocess.Popen(
        command, env=os.environ | settings, stderr=subprocess.PIPE, text=True, errors="replace"
    ) as process:
        log = [line.rstrip() for line in process.stderr or ()]
        _, status, usage = os.wait4(process.pid, 0)
    return status == 0, usage.ru_utime + usage.ru_stime, log


def fuzz(build: Path, target: str, seeds: list[bytes], seconds: int) -> bool:
    corpus, findings = build / "corpus" / target, build / "findings"
    corpus.mkdir(parents=True, exist_ok=True)
    findings.mkdir(exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    command = [str(build / "fuzz/fuzzer"), str(corpus), f"-artifact_prefix={findings}/{target}-"]
    command += ["-timeout=20", "-rss_limit_mb=2560", "-max_len=100000", "-print_final_stats=1"]

    # libFuzzer goes by the clock, which would shorten the campaign on a busy machine.
    spent, runs = 0.0, 0
    while spent < seconds:
        clean, more, log = _run([*command, f"-max_total_time={int(seconds - spent) + 1}"], target)
        if not clean:
            print(f"{target}:", *(line for line in log if not re.match(r"#\d", line)), sep="\n")
            return False
        spent += more
        runs += sum(int(line.split()[-1]) for line in log if "number_of_executed_units" in line)
    print(f"{target}: {runs:,} clean runs in {spent:.0f} s of CPU", flush=True)
    return True


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("build", type=Path)
    parser.add_argument("targets", nargs="*")
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_intermixed_args()
    seeds = make_seeds()
    with ThreadPoolExecutor(arguments.jobs) as pool:
        clean = pool.map(
            lambda target: fuzz(arguments.build, target, seeds[target], arguments.seconds),
            arguments.targets or list(seeds),
        )
    sys.exit(0 if all(clean) else 1)


if __name__ == "__main__":
    main()
