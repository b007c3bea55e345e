"""The resources that all tables of the process share, and counts of their work."""

import json
import os

from lakevec import _arguments as check
from lakevec._native import core
from lakevec.results import Settings


def configure(
    threads: int | None = None,
    memory_limit: int | str | None = None,
    cache_dir: check.Path | None = None,
    cache_size: int | str | None = None,
) -> Settings:
    """Sets what is given, and returns the settings in force.

    By default there is a thread for each CPU, and the limit is half of the machine's or the
    container's memory. `cache_dir` keeps up to `cache_size` (10 GiB) of S3's files on the local
    disk, and "" turns that off. Sizes are in bytes, or text such as "2 GiB".
    """
    threads, limit, simd, folder, size = core.configure(
        check.optional_integer("threads", threads),
        check.size("memory_limit", memory_limit),
        None if cache_dir is None else check.path("cache_dir", cache_dir),
        check.size("cache_size", cache_size),
    )
    return Settings(threads, limit, simd, os.fsdecode(folder) or None, size)


def counters() -> dict[str, float]:
    """What all tables of the process have done since it started, for a monitoring system.

    The counts only grow, apart from "cached_bytes" and "memory_limit", which are present values.
    """
    return dict(json.loads(core.counters()))
