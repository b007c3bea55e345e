"""Describes a pyarrow.fs or fsspec file system so that another process can make one like it.

Their own pickles hold their credentials. A recipe leaves those out, and the new file system finds
its own, as in the environment. A setting of which it is not known whether it is secret is refused.
"""

import inspect
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from urllib.parse import parse_qsl, urlencode

from lakevec._native import core
from lakevec.errors import UnsupportedError

# The last three are no secrets, but are of no use without one.
_SECRET_NAME = re.compile(
    "secret|passw|token|credential|key|signature|auth|header|cookie|connection_string"
    "|external_id|client_id|tenant_id",
    re.IGNORECASE,
)
_ENDPOINTS = {"endpoint", "endpoint_url", "endpoint_override", "fo", "proxy_options"}
_PUBLIC_NAMES = {
    *("anonymous", "enable_tls", "host", "port", "scheme", "tls_ca_file_path", "user", "username"),
    *("base_path", "cache_storage", "path", "target_protocol"),  # File systems that wrap others.
    *("addressing_style", "profile", "region", "region_name", "role_arn", "session_name"),  # S3.
    "signature_version",
    *("default_bucket_location", "project", "project_id", "retry_limit_seconds"),  # Google's.
    "target_service_account",
    *("account_name", "blob_storage_authority", "blob_storage_scheme"),  # Azure's.
    *("dfs_storage_authority", "dfs_storage_scheme"),
    "kerb_ticket",  # The path of a file.
}


@dataclass(frozen=True)
class Recipe:
    kind: type
    settings: dict[str, Any]


def build(value: Any) -> Any:
    """`value`, with each recipe in it made into a file system."""
    if isinstance(value, Recipe):
        return value.kind(**build(value.settings))
    if isinstance(value, dict):
        return {name: build(item) for name, item in value.items()}
    return value


def _is_fsspec(value: object) -> bool:
    return hasattr(value, "storage_args") and hasattr(value, "storage_options")


def _refusal(filesystem: object, reason: str) -> UnsupportedError:
    return UnsupportedError(
        f"a table that is read through {type(filesystem).__name__} cannot be pickled, since "
        f"{reason}; open the table in each process instead"
    )


def _settings_of(filesystem: Any) -> dict[str, Any]:
    """The keywords that would make the file system again."""
    from pyarrow import fs

    if _is_fsspec(filesystem):
        parameters = inspect.signature(type(filesystem).__init__).parameters.values()
        names = [p.name for p in parameters if p.kind == p.POSITIONAL_OR_KEYWORD][1:]
        if len(filesystem.storage_args) <= len(names):
            return dict(
                zip(names, filesystem.storage_args, strict=False), **filesystem.storage_options
            )
    elif isinstance(filesystem, fs.LocalFileSystem):
        return {}
    elif isinstance(filesystem, fs.SubTreeFileSystem):
        return {"base_path": filesystem.base_path, "base_fs": filesystem.base_fs}
    elif isinstance(filesystem, fs.FileSystem) and not isinstance(filesystem, fs.PyFileSystem):
        arguments = filesystem.__reduce__()[1]
        if len(arguments) == 1 and isinstance(arguments[0], dict):
            return arguments[0]
    raise _refusal(filesystem, "its settings cannot be told from its credentials")


def _public_url(url: str) -> str:
    return str(core.public_storage_options({"endpoint": url})["endpoint"])


def _public(filesystem: object, settings: Mapping[str, Any]) -> dict[str, Any]:
    from pyarrow import fs

    kept = {}
    for name, value in settings.items():
        if name not in _PUBLIC_NAMES and _SECRET_NAME.search(name):
            if value == "anon":  # This is how gcsfs is told to send no credentials.
                kept[name] = value
        elif isinstance(value, Mapping):
            kept[name] = _public(filesystem, value)
        elif isinstance(value, fs.FileSystem) or _is_fsspec(value):
            kept[name] = recipe(value)
        elif isinstance(value, str) and name in _ENDPOINTS:
            kept[name] = _public_url(value)
        elif name in _PUBLIC_NAMES or not value or isinstance(value, int | float | timedelta):
            kept[name] = value
        else:
            raise _refusal(filesystem, f"its setting {name!r} may be a secret")
    return kept


def recipe(filesystem: Any) -> Recipe:
    from pyarrow import fs

    if isinstance(filesystem, Recipe):
        return filesystem
    if isinstance(filesystem, fs.PyFileSystem) and isinstance(filesystem.handler, fs.FSSpecHandler):
        filesystem = filesystem.handler.fs
    return Recipe(type(filesystem), _public(filesystem, _settings_of(filesystem)))


def public_uri(uri: str) -> str:
    """A gs://, abfs:// or hdfs:// URI without a password, or a parameter that may be secret."""
    place, _, query = uri.partition("?")
    kept = [
        (name, _public_url(value) if name in _ENDPOINTS else value)
        for name, value in parse_qsl(query)
        if name in _PUBLIC_NAMES | _ENDPOINTS
    ]
    return re.sub(r"(?<=://)[^/@]*:[^/]*@", "", place) + ("?" + urlencode(kept) if kept else "")
