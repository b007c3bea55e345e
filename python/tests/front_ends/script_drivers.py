"""The drivers of script.txt for Python and the command line. Each yields the lines to print."""

import dataclasses
import json
import re
import subprocess
import warnings
from datetime import timedelta

import pyarrow as pa

import lakevec

# The codes of lakevec.h.
ERROR_CODES = {
    lakevec.InvalidArgumentError: 1,
    lakevec.NotFoundError: 2,
    lakevec.AlreadyExistsError: 3,
}


def steps(script):
    for line in script.read_text().splitlines():
        if line[:1].islower():
            operation, *fields = line.split("; ")
            yield operation, dict(field.split("=", 1) for field in fields)


def take_input(inputs, arguments):
    columns = arguments.pop("with").split(",")
    return lakevec.open(inputs).to_arrow(columns, "input = ?", [arguments.pop("input")])


def take_query(arguments):
    return [[float(value) for value in arguments.pop("query").split(",")]]


def to_plain(value):
    """What json.dumps is to print for an object that it does not know."""
    if isinstance(value, pa.RecordBatchReader):
        value = value.read_all()
    if isinstance(value, pa.Table):
        types = (pa.int64(), pa.float32(), pa.string())
        shown = [field.name for field in value.schema if field.type in types]
        return value.select(shown).to_pylist()
    more = {"ok": value.ok} if isinstance(value, lakevec.Verification) else {}
    return dataclasses.asdict(value) | more


PYTHON_TYPES = {
    **dict.fromkeys(
        ["k", "snapshot", "retain_last", "candidates", "group_size", "size", "page", "buckets"], int
    ),
    **dict.fromkeys(
        ["full", "keep_index", "replace", "all_words", "phrases", "show_routes", "dry_run"],
        json.loads,
    ),
    **dict.fromkeys(
        ["columns", "primary_key", "reset", "left_columns"], lambda text: text.split(",")
    ),
    **dict.fromkeys(
        ["options", "index_options", "match", "set"], lambda text: dict([text.split("=")])
    ),
    **dict.fromkeys(
        ["older_than", "orphans_older_than"], lambda text: timedelta(milliseconds=int(text))
    ),
    **dict.fromkeys(["max_distance", "mmr"], float),
    **dict.fromkeys(["since", "until"], lambda text: int(text) if text.isdigit() else text),
    "weights": lambda text: [float(weight) for weight in text.split(",")],
    "text": lambda text: [text],
}


def drive_python(script, inputs, location):
    table = None
    for operation, arguments in steps(script):
        first = [take_input(inputs, arguments)] if "input" in arguments else []
        exclude = first.pop() if first and operation == "search" else None
        first += [take_query(arguments)] if "query" in arguments else []
        keywords = {key: PYTHON_TYPES.get(key, str)(text) for key, text in arguments.items()}
        if exclude is not None:
            keywords["exclude"] = [exclude["id"].to_pylist()]
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", lakevec.LakevecWarning)
            try:
                if operation in ("create", "open"):
                    table, result = getattr(lakevec, operation)(location, *first, **keywords), None
                elif operation == "copy_to":
                    result = table.copy_to(f"{location}{keywords.pop('name')}", **keywords).info()
                elif operation == "counters":
                    result = lakevec.counters()
                elif operation == "pages":
                    page = keywords.pop("page")
                    result = list(table.pages(*first, **keywords))[page - 1]
                else:
                    result = getattr(table, operation)(*first, **keywords)
                outcome = f"result {json.dumps(result, default=to_plain)}"
            except lakevec.Error as error:
                outcome = f"error {ERROR_CODES[type(error)]} {error}"
        yield from (f"warning {warning.message}" for warning in caught)
        yield outcome


# An operation's command and first arguments, where they are not just its name. The arguments that
# are not used here become flags.
COMMANDS = {
    "open": "info",
    "info": "info --format json",
    "explain": "search --explain --format json",
    "create_tag": "tag {name}",
    "delete_tag": "tag {name} --delete",
    "add_column": "alter --add-column {name} {type}",
    "rename_column": "alter --rename-column {name} {new_name}",
    "drop_column": "alter --drop-column {name}",
    "set_options": "alter",
    "add_index": "index",
    "drop_index": "index --drop",
    "add_text_index": "text-index {column}",
    "pages": "search",
    "verify": "verify --format json",
    "copy_to": "copy {location}{name}",
    "counters": "count --counters",
}
FLAGS = {"k": "-k", "size": "-k", "options": "-o", "index_options": "--index-option"}
GIVE_ROWS = {"scan", "get", "search", "pages", "join", "duplicates"}
GIVE_ROWS |= {"history", "snapshots", "tags", "changes"}
GIVE_NOTHING = {"create", "open", "warm", "delete_tag"}


def save(rows, path):
    with pa.ipc.new_file(path, rows.schema) as writer:
        writer.write_table(rows)
    return path


def command_line(operation, arguments, inputs, location):
    template = COMMANDS.get(operation, operation)
    command, *rest = template.format(location=location, **arguments).split()
    if "input" in arguments and operation == "search":
        rest += ["--exclude", *map(str, take_input(inputs, arguments)["id"])]
    elif "input" in arguments:
        rest += ["--keys"] if operation in ("get", "delete") else []
        rest += [save(take_input(inputs, arguments), location.with_name("in.arrow"))]
    if "query" in arguments:
        queries = pa.table({"embedding": take_query(arguments)})
        rest += ["--queries", save(queries, location.with_name("in.arrow"))]
    if "text" in arguments:
        texts = location.with_name("texts.txt")
        texts.write_text(arguments.pop("text") + "\n")
        rest += ["--texts", texts]
    for key, text in arguments.items():
        if f"{{{key}}}" not in template:
            rest += [FLAGS.get(key, "--" + key.replace("_", "-"))]
            rest += [] if text == "true" else [f"{text} ms" if "older_than" in key else text]
    rest += ["--output", location.with_name("out.arrow")] if operation in GIVE_ROWS else []
    return ["lakevec", command, location, *rest]


def read_output(operation, text, location):
    """The result that a command has printed, in words or as JSON, or has saved."""

    def number(pattern):
        return int(found[1]) if (found := re.search(pattern, text)) else 0

    if operation in GIVE_ROWS:
        return pa.ipc.open_file(location.with_name("out.arrow").read_bytes()).read_all()
    if operation in GIVE_NOTHING or COMMANDS.get(operation, "").startswith("alter"):
        return None
    if operation in ("info", "explain", "recall", "count", "verify"):
        return json.loads(text)
    if operation == "copy_to":
        location = text.rstrip().rpartition(" to ")[2]
    if operation == "create_tag":
        return number(r"tagged snapshot (\d+)")
    if operation in ("drop_index", "release", "copy_to"):  # These do not print the snapshot.
        return json.loads(subprocess.check_output(["lakevec", "info", location, "--format=json"]))
    return {
        "snapshot_id": number(r"at snapshot (\d+)"),
        "rows": number(r"(\d+) row"),
        "snapshots": number(r"(\d+) snapshot"),
        "expired_snapshots": number(r"expired (\d+) snapshot"),
        "files": number(r"(\d+) file"),
        "orphans": number(r"(\d+) of them orphaned"),
        "inserted": number(r"(\d+) inserted"),
        "replaced": number(r"(\d+) replaced"),
        "deleted": number(r"(\d+) deleted"),
    }


def drive_command_line(script, inputs, location):
    """Every error has the exit status 1, so this prints "?" for its code."""
    for operation, arguments in steps(script):
        command = command_line(operation, arguments, inputs, location)
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode in (0, 1), done.stderr
        if operation == "counters":
            yield f"result {done.stderr}"
            continue
        for line in done.stderr.splitlines():
            message = line.removeprefix("lakevec: warning: ")
            yield f"error ? {line}" if message == line else f"warning {message}"
        if done.returncode == 0:
            result = read_output(operation, done.stdout, location)
            yield f"result {json.dumps(result, default=to_plain)}"
