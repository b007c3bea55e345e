"""Resources that all tables of the process share."""

from lakevec import _arguments as check
from lakevec._native import core
from lakevec.errors import InvalidArgumentError
from lakevec.results import Settings

_MAX_THREADS = 1024


def configure(threads: int | None = None, memory_limit: int | str | None = None) -> Settings:
    """Sets what is given, and returns the settings in force.

    By default there is a thread for each CPU, and the limit is half of the machine's or the
    container's memory. `memory_limit` is in bytes, or text such as "2 GiB".
    """
    threads = check.optional_integer("threads", threads)
    if threads is not None and not 1 <= threads <= _MAX_THREADS:
        raise InvalidArgumentError(f"threads is {threads}; it must be from 1 to {_MAX_THREADS}")
    if isinstance(memory_limit, str):
        memory_limit = int(core.parse_bytes(check.text("memory_limit", memory_limit)))
    memory_limit = check.optional_integer("memory_limit", memory_limit)
    if memory_limit is not None and memory_limit < 1:
        raise InvalidArgumentError(f"memory_limit is {memory_limit}; it must be above 0")
    return Settings(*core.configure(threads, memory_limit))
