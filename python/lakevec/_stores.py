"""Reads a table through a pyarrow.fs or fsspec file system. python/src/stores.cc calls these.

The engine names a file by its path in the file system, perhaps behind a scheme. Any number of
threads may call at once.
"""

import functools
import os
import re
from typing import Any, Protocol, TypeAlias

from lakevec import _arguments as check
from lakevec._arguments import Path
from lakevec.errors import InvalidArgumentError, StorageError

# The size, the nanoseconds since 1970 at which it changed, and whether it is a folder.
Status: TypeAlias = tuple[int, int, bool]

# pathlib leaves only one slash after the scheme.
_URI = re.compile(r"(?P<scheme>[a-z][a-z0-9+.-]*):/(?P<slash>/?)(?P<rest>.*)", re.I | re.S)
_AZURE = ("abfs", "abfss")
_HADOOP = ("hdfs", "viewfs")
_SCHEMES_OF_PYARROW = ("gs", "gcs", *_AZURE, *_HADOOP)
# Where a URL carries a password or a signature.
_SECRETS = re.compile(r"(?<=://)[^/\s:@]*:[^/\s@]*(?=@)|(?<=\?)\S*=\S*")
_MOST_OPEN_FILES = 64


def describe(error: BaseException) -> str:
    return _SECRETS.sub("...", f"{type(error).__name__}: {error}")


def _scheme_of(location: str) -> str | None:
    uri = _URI.fullmatch(location)
    return uri["scheme"].lower() if uri else None


def _inside(location: str) -> str:
    """The path by which the file system knows a location. A table's metadata may hold URIs."""
    uri = _URI.fullmatch(location)
    if not uri:
        return location
    scheme = uri["scheme"].lower()
    if scheme == "file" or scheme in _HADOOP:
        return "/" + (uri["rest"].partition("/")[2] if uri["slash"] else uri["rest"])
    authority, slash, path = uri["rest"].partition("/")
    user, at, host = authority.rpartition("@")
    # Azure's is container@account. Elsewhere, a user may stand before the bucket.
    return (user if at and scheme in _AZURE and ":" not in user else host) + slash + path


class Store(Protocol):
    def stat(self, path: str) -> Status | None: ...

    def list(self, folder: str) -> list[str]: ...

    def read_all(self, path: str) -> bytes: ...

    def read(self, path: str, offset: int, length: int) -> bytes:
        """The file never changes."""


class _ArrowStore:
    def __init__(self, files: Any) -> None:
        self._files = files
        # Opening a file is a request of its own.
        self._open = functools.lru_cache(_MOST_OPEN_FILES)(files.open_input_file)

    def stat(self, path: str) -> Status | None:
        from pyarrow.fs import FileType

        info = self._files.get_file_info(_inside(path))
        if info.type == FileType.NotFound:
            return None
        return info.size or 0, info.mtime_ns or 0, not info.is_file

    def list(self, folder: str) -> list[str]:
        from pyarrow.fs import FileSelector

        selector = FileSelector(_inside(folder), allow_not_found=True)
        return [info.base_name for info in self._files.get_file_info(selector)]

    def read_all(self, path: str) -> bytes:
        with self._files.open_input_stream(_inside(path), compression=None) as file:
            return bytes(file.read())

    def read(self, path: str, offset: int, length: int) -> bytes:
        return bytes(self._open(_inside(path)).read_at(length, offset))


class _FsspecStore:
    """Drops fsspec's cached listings before each look, since they would hide new commits."""

    def __init__(self, files: Any) -> None:
        self._files = files

    def stat(self, path: str) -> Status | None:
        self._files.invalidate_cache(_inside(path))
        try:
            info = self._files.info(_inside(path))
        except (FileNotFoundError, NotADirectoryError):
            return None
        # The engine only compares these, to notice a table that was made again in the same place.
        changed = [str(info.get(key)) for key in ("mtime", "LastModified", "last_modified")]
        return info["size"] or 0, hash(tuple(changed)) % 2**32, info["type"] != "file"

    def list(self, folder: str) -> list[str]:
        self._files.invalidate_cache(_inside(folder))
        try:
            entries = self._files.ls(_inside(folder), detail=False)
        except (FileNotFoundError, NotADirectoryError):
            return []
        return [entry.rstrip("/").rpartition("/")[2] for entry in entries]

    def read_all(self, path: str) -> bytes:
        return bytes(self._files.cat_file(_inside(path)))

    def read(self, path: str, offset: int, length: int) -> bytes:
        return bytes(self._files.cat_file(_inside(path), start=offset, end=offset + length))


def _adapt(filesystem: Any) -> Store:
    from pyarrow import fs

    if isinstance(filesystem, fs.PyFileSystem) and isinstance(filesystem.handler, fs.FSSpecHandler):
        filesystem = filesystem.handler.fs
    if isinstance(filesystem, fs.FileSystem):
        return _ArrowStore(filesystem)
    if all(hasattr(filesystem, name) for name in ("info", "ls", "cat_file", "invalidate_cache")):
        return _FsspecStore(filesystem)
    raise check.wrong("the type of filesystem", type(filesystem), "one of pyarrow.fs or fsspec")


def _from_uri(scheme: str, location: str) -> tuple[Any, str]:
    from pyarrow import fs

    uri = scheme + ":" + location.partition(":")[2]
    try:
        filesystem, path = fs.FileSystem.from_uri(uri)
    except (OSError, ValueError, NotImplementedError) as error:
        # pyarrow quotes the URI, in which a secret may have any form.
        cause = _SECRETS.sub("...", str(error).replace(uri, "the URI"))
        raise StorageError(f"pyarrow cannot reach this {scheme}:// location: {cause}") from None
    return filesystem, f"{scheme}://{path}"


def is_foreign(location: Path) -> bool:
    """Whether the location has a scheme that the engine itself cannot reach."""
    scheme = _scheme_of(check.path_text("index_dir", location))
    return scheme not in (None, "file", "s3", "s3a", "s3n")


def without_secrets(location: Path) -> str:
    text = check.path_text("path", location)
    scheme = _scheme_of(text)
    return text if scheme is None else f"{scheme}://{_inside(text).partition('?')[0]}"


def choose(path: Path, filesystem: Any) -> tuple[Store | None, Path]:
    """The store, unless the engine reaches the table itself, and the table's path for it."""
    if filesystem is not None:
        return _adapt(filesystem), without_secrets(path)
    location = os.fsdecode(check.path("path", path))
    uri = _URI.fullmatch(location)
    if uri is None or uri["scheme"].lower() not in _SCHEMES_OF_PYARROW:
        return None, path
    scheme = uri["scheme"].lower()
    if not uri["slash"] and scheme not in _HADOOP:
        raise InvalidArgumentError(f"a {scheme}:// location must be text, since a Path drops a /")
    filesystem, place = _from_uri(scheme, location)
    return _adapt(filesystem), place
