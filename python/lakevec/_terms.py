"""Respells the advice in the engine's messages, from flags of the command line to Python."""

import re

_FLAG = re.compile(r"`--([a-z-]+)(?: ([^`]*))?`")
_RESET = re.compile(r"`lakevec alter TABLE --reset ([^`]*)`")
# The other flags in messages are read options.
_KEYWORDS = ("primary_key", "vector")


def _argument(flag: re.Match[str]) -> str:
    name, value = flag[1].replace("-", "_"), flag[2]
    if value is None:
        return f"{name}=..."
    if name == "type":
        column, _, kind = value.strip("'").rpartition("=")
        return f'types={{"{column}": "{kind}"}}'
    if name in _KEYWORDS:
        return f'{name}="{value}"'
    # Capitals stand for a value that the user must choose.
    choice = "..." if value.isupper() else f'"{value}"'
    return f'read_options={{"{name}": {choice}}}'


def in_python(message: str) -> str:
    """With read_options={"decimal": "comma"} in place of `--decimal comma`, and so on."""
    return _FLAG.sub(_argument, _RESET.sub(r'set_options(reset="\1")', message))
