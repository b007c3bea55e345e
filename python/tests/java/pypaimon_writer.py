"""Upserts the rows of each line of JSON on standard input through pypaimon."""

import json
import sys
from pathlib import Path

import pyarrow as pa
from pypaimon import CatalogFactory
from pypaimon.schema.data_types import PyarrowFieldParser

for line in sys.stdin:
    request = json.loads(line)
    warehouse = Path(request["path"]).parent.parent
    table = CatalogFactory.create({"warehouse": str(warehouse)}).get_table("db.t")
    builder = table.new_batch_write_builder()
    writer = builder.new_write()
    schema = PyarrowFieldParser.from_paimon_schema(table.fields)
    writer.write_arrow(pa.Table.from_pylist(request["rows"], schema))
    builder.new_commit().commit(writer.prepare_commit())
    writer.close()
    print("done", flush=True)
