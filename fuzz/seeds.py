"""Valid inputs for each of the fuzzers' targets, cut out of small tables."""

import io
import os
import struct
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pyarrow as pa

import lakevec

Seeds = dict[str, list[bytes]]

FILTERS = [
    "c3 BETWEEN -1 AND 2.5e3 OR NOT (c9 LIKE 'a%_' ESCAPE '!' AND `c0` IS NOT NULL)",
    'c11 >= ? AND "c4" NOT IN ? AND array_contains(c15, 3) AND c5 <> c6',
    "c13 < TIMESTAMP '2026-01-31 12:30:00.5' OR c12 = '12:00:00' "
    "OR c7 IN (1.5, NULL) OR c10 = 'it''s'",
    "c16['k'].a + 1 > current_date - c1 OR c15[-1] IS DISTINCT FROM length(c9) % 2",
    "CASE WHEN c0 THEN c7 * c8 ELSE -c4 // 3 END < round(c6 / c5, 2) + abs(c2) - floor(c7)",
    "CASE c1 WHEN 1 THEN coalesce(c3, c8) END = greatest(nullif(c4, 0), least(c2, 1), ceil(c8))",
    "lower(c9) || concat(c13, c5) ILIKE '%é_' OR regexp_full_match(trim(c9), '(a|b)+', 'i')",
    "starts_with(upper(c9), 'A') OR ends_with(lpad(c9, 9, 'xy'), '1') OR contains(c9, 'a')",
    "substring(replace(c9, 'é', 'ab'), -3, 2) ~ '^.' OR translate(c9, 'é1', 'e') !~ 'e'",
    "(c9->'a'->>'$[1].b') IS NULL OR c9->'/a/0' > 0 OR json_extract(c9, '$.a[#-1]')::INT = 1",
    "TRY_CAST(c9 AS DECIMAL(38, 37)) > CAST(c6 AS BIGINT) OR c11::TIMESTAMPTZ::TIME > c12",
    "now() - c14 < 2 * INTERVAL '1 month 2 days' OR (c13 + INTERVAL 1 YEAR > c11) IS NOT TRUE",
    "extract(week FROM c11) = year(date_trunc('quarter', c14)) OR c11 - c11 IN (c1, 0)",
    "array_has_all(c15, [1, NULL]) OR c15 && ARRAY[2] OR 1 = ANY(c15)",
    "c3 IN [1] OR if(c0, c0, NULL)",
]

TEXTS = [
    'Title,,\r\n\r\nID;price;day;embedding\r\n007;"1.234,5";31.01.2026 5:00 PM;"[0.1, 2e-3]"\r\n'
    "8;NA;1.2.2026;{1,2}\r\n",
    'id,at,ok,v\n1,2026-01-31T12:00:00.5+01:00,true,"array([1., 2.], dtype=float32)"\n'
    '2,"Jan 3, 2026",FALSE,[np.float32(1), 2]\n',
    '{"id": 1, "t": "\\u00e9\\n", "m": {"a": [1, null], "b": "12:00:00"}, "v": [0.5, 1]}\n'
    '{"id": 2, "v": null}\n',
    '[{"id": "é", "tags": [["a", {"a": "2026-01-31"}]], "embedding": "[1 2]"}]',
    '{"id": {"0": 1}, "embedding": {"0": [0.5]}}',
    ",0,1\n0,0.5,1\n# comment\n1,2,3\n",
]


PROSE = [
    "The dog's ERR_CONN-42 in C++ v1.2.3, see https://example.com/a_b and “rtx4090ti”",
    "Información: Straße, cafe\u0301™ и ёлка; 東京タワー 서울 ภาษาไทย हिन्दी",
]


def _long(value: int) -> bytes:
    """Avro's form of a small number that is not negative."""
    rest, digits = 2 * value, b""
    while rest >= 0x80:
        rest, digits = rest >> 7, digits + bytes([rest & 0x7F | 0x80])
    return digits + bytes([rest])


def _uncompressed(avro: bytes) -> bytes:
    """A file of at most one block, without the codec, whose checksum would stop every mutation."""
    marker = avro[-16:]
    head, _, block = avro.partition(marker)
    head = head.replace(b"\x12zstandard", b"\x08null") + marker
    if not block:
        return head
    frame = block[block.index(b"\x28\xb5\x2f\xfd") : -16]
    records = pa.CompressedInputStream(pa.py_buffer(frame), "zstd").read()
    return head + block[:1] + _long(len(records)) + bytes(records) + marker


def _table_seeds(folder: Path, index: str, seeds: Seeds) -> None:
    vectors = np.random.default_rng(0).normal(size=(1030, 4))
    rows = {"id": range(1030), "part": ["a"] * 1030, "embedding": vectors}
    table = lakevec.create(folder, rows, ["id", "part"], index=index, partition_by="part")
    table.delete([(key, "a") for key in [1, 5, *range(100, 300)]])
    table.add_column("nested", "MAP<STRING, ROW<a ARRAY<DECIMAL(9, 2)>, b TIMESTAMP(3)>>")
    seeds["split"] += table.plan()
    worker = lakevec.Worker(folder, table.schema_json)
    seeds["split"].append(worker.candidates(table.plan(), vectors[:2], 2, shortlist=3))
    seeds["split"] += worker.locate(
        table.plan(), vectors[0], worker.candidates(table.plan(), vectors[0], shortlist=10)
    )
    seeds["schema"] += [file.read_bytes() for file in folder.glob("s*/s*")]
    seeds["avro"] += [
        form(file.read_bytes())
        for file in folder.glob("manifest/*")
        for form in (bytes, _uncompressed)
    ]
    for contents in (file.read_bytes() for file in folder.glob("index/*")):
        if contents[0] == 1:
            seeds["deletions"] += [
                contents[5:-4],
                b"\xd1\xd3\x39\x64" + struct.pack("<QI", 1, 0) + contents[9:-4],
            ]
        else:
            seeds["payload"].append(contents)


def _text_index_seed(folder: Path, rows: int) -> bytes:
    """The rows have the words that the target searches for."""
    random = np.random.default_rng(rows)
    texts = [" ".join(random.choice(["a", "a", "b", "c", "v1.2"], 1 + i % 4)) for i in range(rows)]
    table = lakevec.create(folder, {"id": range(rows), "body": texts, "v": np.ones((rows, 1))})
    table.add_text_index("body")
    (segment,) = folder.glob("lakevec-index/side-segment-*")
    return segment.read_bytes()[: table.info().text_indexes[0].bytes]  # Without the checksums.


def make_seeds() -> Seeds:
    seeds: Seeds = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for index in ["ivf-flat", "ivf-sq", "ivf-pq", "ivf-rq", "diskann"]:
            _table_seeds(Path(folder, index), index, seeds)
        seeds["text-index"] = [_text_index_seed(Path(folder, str(n)), n) for n in (5, 400, 2500)]
    seeds["text"] = [text.encode() for text in PROSE]
    fixtures = Path(os.environ.get("LAKEVEC_FIXTURES", "/nonexistent"))
    seeds["payload"] += [file.read_bytes() for file in fixtures.glob("payloads/*.bin")]
    seeds["split"] += [file.read_bytes() for file in fixtures.glob("splits/*/*") if file.is_file()]
    seeds["schema"].append(b'{"lakevec.rerank@1": "0.5:2,0.9:4", "lakevec.rerank@100": "0.9:400"}')
    seeds["filter"] = [text.encode() for text in FILTERS]
    seeds["input"] = [text.encode(name) for text in TEXTS for name in ("utf-8", "utf-16", "cp1252")]
    seeds["input"].append(struct.pack("<i2f", 2, 1, 2) * 3)
    for matrix in (np.ones((2, 3), ">f4"), np.ones((2, 3), "i2", order="F")):
        np.save(file := io.BytesIO(), matrix)
        seeds["input"].append(file.getvalue())
    for code in range(16):
        seeds["row"].append(bytes([1, code, 0, 0, 0, 1, *bytes(8), 16, 0, 0, 0, 16, *bytes(19)]))
    return seeds
