"""Every failure is an `Error`. Each is also the built-in exception that one would expect."""

import inspect
import os
import warnings

from lakevec._terms import in_python


class Error(Exception):
    """The base of all of lakevec's exceptions."""


class InvalidArgumentError(Error, ValueError):
    """An argument, or the data in one, is wrong. Nothing was committed."""


class NotFoundError(Error, FileNotFoundError, ValueError):
    """There is no such table, file, snapshot or tag."""


class AlreadyExistsError(Error, FileExistsError, ValueError):
    """The table, tag or index exists."""


class UnsupportedError(Error, ValueError):
    """This is valid Paimon, but lakevec does not implement it."""


class CorruptError(Error):
    """One of the table's files is damaged."""


class StorageError(Error, OSError):
    """The file system failed."""


class ConflictError(Error):
    """Other writers kept committing first. Nothing was committed."""


class OutcomeUnknownError(Error):
    """The write may have landed. If it did, the next write or compaction makes it visible."""


class CancelledError(Error):
    """The call was stopped."""


class OutOfMemoryError(Error, MemoryError):
    """The work does not fit the memory limit."""


class LakevecWarning(UserWarning):
    """The call succeeded, but the table needs attention."""


# The exception class for each of the engine's error codes.
_CLASSES: dict[int, type[Error]] = {
    1: InvalidArgumentError,
    2: NotFoundError,
    3: AlreadyExistsError,
    4: UnsupportedError,
    5: CorruptError,
    6: StorageError,
    7: ConflictError,
    8: OutcomeUnknownError,
    9: CancelledError,
    10: OutOfMemoryError,
}


def _from_code(code: int, message: bytes) -> Error:
    return _CLASSES.get(code, Error)(in_python(message.decode(errors="backslashreplace")))


def _warn(message: str) -> None:
    """The engine calls this. The warning points at the first caller outside this package."""
    package = os.path.dirname(__file__) + os.sep
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(in_python(message), LakevecWarning, stacklevel=level)
