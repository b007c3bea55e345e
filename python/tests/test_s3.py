"""Tables on S3: the same results as on disk, under the faults of a network, in few requests."""

import base64
import ctypes
import json
import os
import random
import re
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from datetime import timedelta
from pathlib import Path
from urllib.parse import parse_qs, unquote
from xml.sax.saxutils import escape

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakevec
from oracle import KEEP_LEVELS, clustered, in_order, items
from s3_server import (
    CUSTOMER_KEY,
    DAMAGE,
    HANG_UP,
    KEY_ID,
    LOSE_REPLY,
    SECRET,
    failure,
    headers_of,
    is_signed,
    round_trips,
)

PROGRAM = Path(sys.executable).with_name("lakevec")
SSE_KEY = "hunter2" + base64.b64encode(bytes(range(32))).decode()[7:]


def create(s3, data, **arguments):
    return lakevec.create(s3.table, data, storage_options=s3.options, **arguments)


def reopen(s3, **arguments):
    return lakevec.open(s3.table, storage_options=s3.options, **arguments)


def requests_of(s3, work):
    s3.log.clear()
    work()
    return list(s3.log)


def wait_until(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("index", ["ivf-sq", "diskann", "none"])
def test_everything_gives_what_it_does_on_disk(s3, path, index):
    def story(place, **storage):
        rows = {**items(range(2500)), "part": ["a b+%&ü/"] * 2400 + ["<x>"] * 100}
        table = lakevec.create(
            place, rows, ["id", "part"], index=index, partition_by="part", **storage
        )
        table.create_tag("first + 1")
        table.upsert({**items(range(2300, 2600), seed=1), "part": ["<x>"] * 300})
        table.update({"id": [3], "part": ["a b+%&ü/"], "name": ["new"]})
        table.delete(where="id BETWEEN 100 AND 199")
        table.add_column("price", "DOUBLE")
        table, queries = lakevec.open(place, **storage), clustered(20, seed=5)
        yield table.search(queries, columns=["id", "embedding", "price"])
        yield table.search(queries, where="name LIKE '0/1%'", exact=True)
        yield table.search_splits(table.plan(), queries)
        yield table.get([(2599, "<x>")])
        table.compact(full=True)
        yield in_order(table.to_arrow())
        table.restore(tag="first + 1")
        table.delete_tag("first + 1")
        yield table.expire(retain_last=1).snapshots
        yield in_order(table.to_arrow()), table.verify()

    assert list(story(s3.table, storage_options=s3.options)) == list(story(path))


def test_info_measures_a_long_history_in_one_listing(s3):
    table = create(s3, items(range(50)))
    table.upsert(items([1], seed=1))
    table.info()
    few = len(requests_of(s3, table.info))
    for seed in range(10):
        table.upsert(items([1], seed=seed))
    table.compact(full=True)
    info = table.info()
    assert len(requests_of(s3, table.info)) <= few
    assert 0 < info.reclaimable_bytes < info.total_bytes
    table.expire(retain_last=1)
    assert table.info().total_bytes == pytest.approx(
        info.total_bytes - info.reclaimable_bytes, abs=4
    )


def test_the_command_line_takes_the_environment_and_options(s3, tmp_path):
    def run(*arguments, **environment):
        command = [PROGRAM, arguments[0], s3.table, *arguments[1:]]
        return subprocess.check_output(command, env=os.environ | environment, text=True)

    pq.write_table(pa.table({"id": [1, 2], "embedding": [[1.0, 0], [0, 1.0]]}), tmp_path / "rows")
    run("create", tmp_path / "rows", **s3.environment)
    options = [f"--storage-option={key}={value}" for key, value in s3.options.items()]
    for _ in range(2):
        assert "1 row; the table is at snapshot 4" in run(
            "delete", "--key=1", "--commit-id=a", *options
        )
    run("warm", "--cache-dir", tmp_path / "cache", *options)
    s3.log.clear()
    hits = run("search", "--query=1,1", "--format=csv", "--cache-dir", tmp_path / "cache", *options)
    assert hits.split()[1].startswith("2,")
    assert not [request for request in s3.log if "/data-" in request.target]


def test_requests_go_through_the_libcurl_under_test(s3):
    """`make test-new-curl` names its libcurl in LAKEVEC_NEW_CURL."""
    library = ctypes.CDLL(os.environ.get("LAKEVEC_NEW_CURL", "libcurl.so.4"))
    library.curl_version.restype = ctypes.c_char_p
    version = library.curl_version().decode().split()[0]
    if "LAKEVEC_NEW_CURL" in os.environ:
        assert [int(part) for part in re.findall(r"\d+", version)] >= [8, 14]
    create(s3, items(range(3)))
    subprocess.check_output([PROGRAM, "info", s3.table], env=os.environ | s3.environment)
    assert {request.headers["user-agent"] for request in s3.log} == {f"lakevec {version}"}


AWKWARD = ["a+b", "a%2Bb", "a  b", "a=b&c=d", "größe 🚀", "..a..", "%2e%2e", "~*'()!$,;:@#[]"]


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_keys_are_signed_as_botocore_signs_them(s3, name):
    options = {**s3.options, "session_token": f"to+ken/{name!a}=="}
    table = lakevec.create(f"{s3.table}/{name}", {"id": [1]}, storage_options=options)
    table.create_tag(name)
    assert table.info().tags == [name]
    assert f"/lake/{s3.folder}/{name}/tag/tag-{name}" in [unquote(r.target) for r in s3.log]
    assert all(map(is_signed, s3.log))


@pytest.mark.parametrize("prefix", ["/a//b", "/a/../b", "/a/./b"])
def test_a_path_is_sent_and_signed_without_being_tidied(s3, prefix):
    s3.meddle = lambda request: failure(404, "NoSuchKey")
    with pytest.raises(lakevec.NotFoundError):
        lakevec.open(s3.table, storage_options={**s3.options, "endpoint": s3.endpoint + prefix})
    assert s3.log
    assert all(r.target.startswith(f"{prefix}/lake") and is_signed(r) for r in s3.log)


def test_awkward_continuation_tokens_are_signed_as_botocore_signs_them(s3):
    tokens, sent = [*AWKWARD, "1/a//../b+c=="], []

    def in_pages(request):
        if "list-type" not in request.target or "tag" not in request.target:
            return None
        sent.extend(parse_qs(request.target.partition("?")[2]).get("continuation-token", []))
        page = "<IsTruncated>false</IsTruncated>"
        if len(sent) < len(tokens):
            page = f"<NextContinuationToken>{escape(tokens[len(sent)])}</NextContinuationToken>"
        return 200, {}, f"<ListBucketResult>{page}</ListBucketResult>".encode()

    table = create(s3, {"id": [1]})
    s3.meddle = in_pages
    assert all(map(is_signed, requests_of(s3, table.info)))
    assert sent == tokens


def test_a_large_file_goes_up_in_parts_even_if_replies_are_lost(s3):
    lost = set()

    def lose_each_once(request):
        if "uploadId" in request.target and request.target not in lost:
            lost.add(request.target)
            return LOSE_REPLY

    s3.meddle = lose_each_once
    vectors = np.random.default_rng(0).random((5000, 1024), np.float32)
    table = create(s3, vectors, index="none")
    assert len(lost) == 4
    assert np.array_equal(table.to_arrow()["embedding"].combine_chunks().flatten(), vectors.ravel())


def test_parts_have_the_size_that_was_asked_for(s3):
    vectors = np.random.default_rng(0).random((7000, 1024), np.float32)
    lakevec.create(s3.table, vectors, index="none", storage_options=s3.options | {"part_size": 5})
    sizes = [int(r.headers["content-length"]) for r in s3.log if r.operation == "UploadPart"]
    assert sorted(sizes)[1:] == [5 << 20] * 5


def test_an_upload_that_is_damaged_on_its_way_is_sent_again(s3):
    damaged = set()

    def damage_each_once(request):
        has_body = request.method == "PUT" and request.headers["content-length"] != "0"
        if has_body and request.target not in damaged:
            damaged.add(request.target)
            return DAMAGE

    s3.meddle = damage_each_once
    vectors = np.random.default_rng(0).random((2500, 1024), np.float32)
    create(s3, vectors, index="none")
    assert any("partNumber" in target for target in damaged)
    table = reopen(s3)
    assert np.array_equal(table.to_arrow()["embedding"].combine_chunks().flatten(), vectors.ravel())
    s3.meddle = lambda request: (
        DAMAGE if request.target.endswith(".parquet") and request.method == "PUT" else None
    )
    with pytest.raises(lakevec.StorageError, match=r"BadDigest.*2 attempts"):
        lakevec.open(s3.table, storage_options=s3.options | {"max_attempts": 2}).delete([1])


SSE, KMS_KEY = "x-amz-server-side-encryption", "x-amz-server-side-encryption-aws-kms-key-id"


@pytest.mark.parametrize(
    ("options", "headers"),
    [
        ({"server_side_encryption": "SSE-S3"}, {SSE: "AES256"}),
        ({"sse_kms_key_id": "alias/lake"}, {SSE: "aws:kms", KMS_KEY: "alias/lake"}),
        ({"sse_customer_key": SSE_KEY}, {CUSTOMER_KEY: SSE_KEY}),
        ({"requester_pays": True}, {"x-amz-request-payer": "requester"}),
    ],
)
def test_every_operation_that_takes_a_header_has_it(s3, options, headers):
    vectors = np.random.default_rng(0).random((1400, 1024), np.float32)
    options = s3.options | options | {"part_size": 5}
    table = lakevec.create(s3.table, vectors, index="none", storage_options=options)
    table.delete([1])
    table.compact(full=True)
    table.restore(2)
    table.expire(retain_last=1)
    table = lakevec.open(s3.table, storage_options=options)
    assert (len(table), table.verify().problems) == (1400, [])
    assert "hunter2" not in repr(table) + repr(table.info())
    assert len({request.operation for request in s3.log}) == 9  # All but abandoning an upload.
    for request in s3.log:
        for name, value in headers.items():
            expected = value if name in headers_of(request.operation) else None
            assert request.headers.get(name) == expected
    # The store made the copy, so nothing fell back to uploading it.
    copies = {request.target for request in s3.log if request.operation == "CopyObject"}
    uploads = [r for r in s3.log if r.operation in ("PutObject", "CreateMultipartUpload")]
    assert not copies & {request.target.partition("?")[0] for request in uploads}


@pytest.mark.parametrize(
    ("options", "headers"),
    [
        ({"fs.s3a.encryption.algorithm": "AES256"}, {SSE: "AES256"}),
        ({"aws_server_side_encryption": "aws:kms"}, {SSE: "aws:kms", KMS_KEY: None}),
        (
            {"s3.encryption.algorithm": "DSSE-KMS", "s3.encryption.key": "k"},
            {SSE: "aws:kms:dsse", KMS_KEY: "k"},
        ),
        (
            {"fs.s3a.encryption.algorithm": "SSE-C", "fs.s3a.encryption.key": SSE_KEY},
            {SSE: None, KMS_KEY: None, CUSTOMER_KEY: SSE_KEY},
        ),
        ({"request_payer": "requester"}, {"x-amz-request-payer": "requester"}),
        ({"requester_pays": False}, {"x-amz-request-payer": None, SSE: None}),
    ],
)
def test_other_clients_values_mean_the_same(s3, options, headers):
    lakevec.create(s3.table, {"id": [1]}, storage_options=s3.options | options)
    put = next(request for request in s3.log if request.method == "PUT")
    assert {name: put.headers.get(name) for name in headers} == headers


def test_each_spelling_in_the_manual_is_the_option_that_it_says(s3):
    page = (Path(__file__).parents[2] / "docs/reliability.md").read_text()
    rows = page.split("| Option | boto3")[1].split("\n\n")[0].splitlines()[2:]
    assert len(rows) > 10
    for ours, *others in (re.findall("`(.*?)`", row) for row in rows):
        for other in others:
            with pytest.raises(lakevec.InvalidArgumentError, match=f"{ours} is given twice"):
                lakevec.open(s3.table, storage_options=s3.options | {ours: "1", other: "1"})


def test_a_table_under_sse_c_is_read_only_with_its_key(s3):
    lakevec.create(
        s3.table, {"id": [1]}, storage_options=s3.options | {"sse_customer_key": SSE_KEY}
    )
    with pytest.raises(lakevec.StorageError, match="HTTP 400"):
        reopen(s3)
    s3.meddle = lambda request: failure(403, "AccessDenied", request.headers.get(CUSTOMER_KEY))
    with pytest.raises(lakevec.StorageError, match="HTTP 403") as caught:
        lakevec.open(s3.table, storage_options=s3.options | {"sse_customer_key": SSE_KEY})
    assert "hunter2" not in str(caught.value)


def test_the_key_of_sse_c_is_not_sent_without_tls(s3, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    # This is the test's own server, under a spelling that lakevec does not take for loopback.
    options = {"endpoint": s3.endpoint.replace("127.0.0.1", "127.1"), "sse_customer_key": SSE_KEY}
    with pytest.raises(lakevec.InvalidArgumentError, match="needs an https endpoint"):
        lakevec.open(s3.table, storage_options=s3.options | options)
    assert s3.log == []


def test_throttling_and_lost_replies_apply_each_write_once(s3):
    faults = [failure(503, "SlowDown"), failure(500, "InternalError"), HANG_UP, LOSE_REPLY]
    chance, commits = random.Random(0), set()

    def meddle(request):
        if "if-none-match" in request.headers and request.target not in commits:
            commits.add(request.target)
            return LOSE_REPLY
        return chance.choice(faults) if chance.random() < 0.1 else None

    s3.meddle = meddle
    options = {"merge-engine": "aggregation", "fields.n.aggregate-function": "sum"}
    table = create(s3, {"id": [1], "n": [1]}, options=options)
    for _ in range(2):
        table.upsert({"id": [1], "n": [1]})
    assert table.to_arrow()["n"].to_pylist() == [3]
    assert (table.snapshots().num_rows, table.verify().problems) == (6, [])


def test_a_commit_that_got_no_answer_is_repeated_by_its_id(s3):
    options = {"merge-engine": "aggregation", "fields.n.aggregate-function": "sum"}
    create(s3, {"id": [1], "n": [1]}, options=options)
    table = lakevec.open(s3.table, storage_options={**s3.options, "max_attempts": 1})

    def go_dark_at_the_commit(request):
        if request.method == "PUT" and "/snapshot-3" in request.target:
            s3.meddle = lambda request: HANG_UP
            return LOSE_REPLY

    s3.meddle = go_dark_at_the_commit
    with pytest.raises(lakevec.OutcomeUnknownError):
        table.upsert({"id": [1], "n": [5]}, commit_id="batch 7")
    s3.reset()
    assert reopen(s3).upsert({"id": [1], "n": [5]}, commit_id="batch 7") == lakevec.Commit(4, 1)
    assert table.to_arrow()["n"].to_pylist() == [6]


@pytest.mark.parametrize("way", ["ignores", "rejects"])
def test_a_store_without_conditional_puts_is_only_read(s3, way):
    create(s3, items(range(5)))
    before = s3.keys(s3.folder)

    def meddle(request):
        if "if-none-match" in request.headers:
            return (
                s3.call("PUT", request.target)
                if way == "ignores"
                else failure(501, "NotImplemented")
            )

    s3.meddle = meddle
    table = reopen(s3)
    with pytest.raises(lakevec.UnsupportedError, match="ignores If-None-Match"):
        table.upsert(items([9]))
    assert (len(table), s3.keys(s3.folder)) == (5, before)


def test_listings_are_read_to_their_end_or_not_at_all(s3):
    table = create(s3, items(range(5)))
    for tag in "abcde":
        table.create_tag(tag)

    def in_pages(request):
        if "list-type" in request.target:
            return s3.call("GET", request.target + "&max-keys=2")

    s3.meddle = in_pages
    assert table.info().tags == list("abcde")
    s3.meddle = lambda request: (reply := in_pages(request)) and (200, {}, reply[2][:-30])
    with pytest.raises(lakevec.StorageError, match="listing is incomplete"):
        table.expire(retain_last=1, orphans_older_than=timedelta(0))


def test_a_file_of_the_wrong_size_or_none_is_named(s3):
    create(s3, items(range(50)))
    (key,) = s3.keys(f"{s3.folder}/bucket-0/")
    whole = s3.call("GET", f"/lake/{key}")[2]
    for cut in (whole[:-1], b""):
        s3.call("PUT", f"/lake/{key}", cut)
        with pytest.raises(lakevec.CorruptError, match=f"{key} has {len(cut)} bytes"):
            reopen(s3).to_arrow()
    s3.call("DELETE", f"/lake/{key}")
    with pytest.raises(lakevec.NotFoundError, match=key):
        reopen(s3).to_arrow()


@pytest.mark.parametrize(
    ("place", "options", "message"),
    [
        ("s3://lake/nothing", {}, "not a Paimon table"),
        ("s3://nowhere/t", {}, "NoSuchBucket"),
        ("s3://lake/t", {"secret_access_key": "hunter2hunter2"}, "SignatureDoesNotMatch"),
        ("s3://lake/t", {"secret_acess_key": "hunter2"}, "did you mean 'secret_access_key'"),
        ("s3://lake/t", {"secret_access_key": None}, "only one is set"),
        ("s3://lake/t", {"secret_access_key": ["hunter2"]}, "must be text"),
        ("s3://lake/t", {"session_token": "hunter2\nx: y"}, "control character"),
        ("s3://lake/t", {"region": "a\nx: y"}, "control character"),
        ("s3://lake/t", {"endpoint": "http://me:hunter2@127.0.0.1"}, "without a user"),
        ("s3://lake/t", {"access_key_id": None, "secret_access_key": None}, "no S3 credentials"),
        ("s3://lake/t", {"sse_customer_key": "hunter2hunter2AA"}, "256 bits"),
        ("s3://lake/t", {"sse_customer_key": SSE_KEY + "\nx: y"}, "256 bits"),
        ("s3://lake/t", {"server_side_encryption": "SSE-C"}, "256 bits"),
        ("s3://lake/t", {"server_side_encryption": SSE_KEY}, "must be SSE-S3"),
        ("s3://lake/t", {"server_side_encryption": "CSE-KMS"}, "client-side encryption"),
        ("s3://lake/t", {"encryption_key": SSE_KEY}, "needs the storage option server_side"),
        ("s3://lake/t", {"sse_customer_key": SSE_KEY, "sse_kms_key_id": "k"}, "only one of"),
        (
            "s3://lake/t",
            {"sse_customer_key": SSE_KEY, "encryption_algorithm": "SSE-KMS"},
            "not sse_c",
        ),
        ("s3://lake/t", {"sse_kms_key_id": "hunter2\nx: y"}, "control character"),
        ("s3://lake/t", {"requester_pays": "owner"}, "true or false"),
        ("s3://lake/t", {"part_size": 4}, "from 5 to 512"),
        ("s3://me:hunter2@lake/t", {}, "s3://bucket/path"),
        ("s3://lake/t?secret=hunter2", {}, "s3://bucket/path"),
        ("s3://lake/a/../t", {}, "cannot hold"),
        ("oss://me:hunter2@lake/t", {}, "oss:// locations"),
    ],
)
def test_a_mistake_is_named_without_its_secret(s3, place, options, message):
    with pytest.raises(lakevec.Error, match=message) as caught:
        lakevec.open(place, storage_options={**s3.options, **options})
    assert "hunter2" not in str(caught.value)


def test_a_reply_that_repeats_the_token_is_not_shown(s3):
    s3.meddle = lambda request: failure(
        400, "InvalidToken", request.headers["x-amz-security-token"]
    )
    with pytest.raises(lakevec.StorageError, match=r"HTTP 400, InvalidToken$"):
        lakevec.open(s3.table, storage_options={**s3.options, "session_token": "hunter2hunter2"})


def test_a_bucket_in_another_region_is_followed(s3):
    def redirect(request):
        if "/eu-west-1/" not in request.headers["authorization"]:
            return 301, {"x-amz-bucket-region": "eu-west-1"}, b""

    s3.meddle = redirect
    assert len(create(s3, items(range(3)))) == 3


ROLES = ["web identity", "container", "instance"]
FAULTS = [failure(503, "Unavailable"), failure(429, "TooManyRequests"), HANG_UP]


@pytest.mark.parametrize(
    ("source", "fault"),
    [
        *[(source, None) for source in ["spellings", "profile", *ROLES]],
        *[(source, fault) for source in ROLES for fault in FAULTS],
        ("web identity", failure(400, "IDPCommunicationError")),
    ],
)
def test_credentials_come_from_the_usual_places(s3, monkeypatch, tmp_path, source, fault):
    """With a fault, each request for them meets it twice."""
    create(s3, items(range(3)))
    keys = {"AccessKeyId": KEY_ID, "SecretAccessKey": SECRET}
    as_json = json.dumps({**keys, "Token": "T"})
    as_xml = "".join(f"<{k}>{v}</{k}>" for k, v in {**keys, "SessionToken": "T"}.items())
    replies = {
        ("/sts", None): as_xml,
        ("/container", "proof"): as_json,
        ("/latest/api/token", None): "proof",
        ("/latest/meta-data/iam/security-credentials/", "proof"): "role",
        ("/latest/meta-data/iam/security-credentials/role", "proof"): as_json,
    }

    def serve_keys(request):
        proof = request.headers.get(
            "authorization", request.headers.get("x-aws-ec2-metadata-token")
        )
        if reply := replies.get((request.target, proof)):
            tries[request.target] += 1
            return fault if fault and tries[request.target] <= 2 else (200, {}, reply.encode())

    tries = Counter()
    s3.meddle = serve_keys
    (tmp_path / "token").write_text("proof\n")
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws/credentials").write_text(
        f"[work]\r\naws_access_key_id = {KEY_ID}\r\naws_secret_access_key={SECRET}\r\n[other]\r\n"
    )
    environments = {
        "profile": {"AWS_PROFILE": "work"},
        "web identity": {
            "AWS_WEB_IDENTITY_TOKEN_FILE": tmp_path / "token",
            "AWS_ENDPOINT_URL_STS": f"{s3.endpoint}/sts",
        },
        "container": {
            "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{s3.endpoint}/container",
            "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": tmp_path / "token",
        },
        "instance": {  # This server plays the instance's service.
            "AWS_EC2_METADATA_SERVICE_ENDPOINT": s3.endpoint,
            "AWS_EC2_METADATA_DISABLED": "false",
        },
    }
    for name, value in environments.get(source, {}).items():
        monkeypatch.setenv(name, str(value))
    options = {"AWS_ENDPOINT_URL": s3.endpoint, "region_name": "us-east-1"}
    if source == "spellings":
        options |= {"s3.access-key": KEY_ID, "aws_secret_access_key": SECRET}
    assert len(lakevec.open(s3.table, storage_options=options)) == 3
    temporary = source not in ("spellings", "profile")
    assert s3.log[-1].headers.get("x-amz-security-token") == ("T" if temporary else None)


def test_a_profile_of_aws_login_is_refused_unless_stored_keys_outrank_it(s3, tmp_path):
    create(s3, items(range(3)))
    keys = f"aws_access_key_id = {KEY_ID}\naws_secret_access_key = {SECRET}\n"
    login = "[default]\nlogin_session = arn:aws:iam::123456789012:user/me\n"
    options = {"endpoint": s3.endpoint, "region": "us-east-1"}
    (tmp_path / ".aws").mkdir()
    for config in (login, login + keys):
        (tmp_path / ".aws/config").write_text(config)
        with pytest.raises(lakevec.UnsupportedError, match=r"login_session.*export-credentials"):
            lakevec.open(s3.table, storage_options=options)
    assert len(reopen(s3)) == 3
    (tmp_path / ".aws/credentials").write_text(f"[default]\n{keys}")
    assert len(lakevec.open(s3.table, storage_options=options)) == 3


@pytest.mark.parametrize(("status", "tries"), [(503, 3), (403, 1)])
def test_a_source_of_credentials_is_given_up(s3, monkeypatch, status, tries):
    monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", f"{s3.endpoint}/container")
    monkeypatch.setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN", "hunter2")
    s3.meddle = lambda request: failure(status, "Failure", request.headers["authorization"])
    options = {"endpoint": s3.endpoint, "region": "us-east-1", "max_attempts": 3}
    with pytest.raises(lakevec.StorageError, match=f"from the container: HTTP {status}$"):
        lakevec.open(s3.table, storage_options=options)
    assert len(s3.log) in (tries, 2 * tries)  # Opening sends two requests at once.


@pytest.fixture
def served(s3):
    """Two levels and deleted rows, in each of two buckets."""
    table = create(s3, items(range(8000)), buckets=2, options=KEEP_LEVELS)
    table.upsert(items(range(0, 8000, 20), seed=1))
    return table


def test_a_first_query_takes_few_round_trips(s3, served):
    # A request is answered only once all that can be sent with it have come.
    s3.meddle = lambda request: time.sleep(0.3 - time.monotonic() % 0.3)
    requests = requests_of(s3, lambda: reopen(s3).search(clustered(1, seed=2)))
    assert round_trips(requests) <= 12


def test_a_table_wide_index_costs_few_round_trips_cold_and_none_warm(s3):
    create(s3, items(range(33_000)), buckets=4).delete(range(0, 33_000, 20))
    table = reopen(s3)
    assert [step.bucket for step in table.explain(clustered(1)).steps if step.method] == [None]
    table.warm()
    requests = requests_of(s3, lambda: table.search(clustered(1, seed=2)))
    assert [request.method for request in requests] == ["HEAD", "HEAD"]
    s3.meddle = lambda request: time.sleep(0.3 - time.monotonic() % 0.3)
    requests = requests_of(s3, lambda: reopen(s3).search(clustered(1, seed=2)))
    assert round_trips(requests) <= 12


def test_once_warm_a_query_only_checks_the_snapshot(s3, served):
    table = reopen(s3)
    table.warm()
    for query in clustered(5, seed=2):
        requests = requests_of(s3, lambda q=query: table.search(q, where="name != 'x'"))
        assert [request.method for request in requests] == ["HEAD", "HEAD"]


def test_under_max_staleness_a_query_asks_for_nothing(s3, served):
    table = reopen(s3, max_staleness="1 h")
    table.warm()
    served.delete([1])
    assert requests_of(s3, lambda: table.search(clustered(50, seed=2))) == []
    assert len(table) == 8000
    table.delete([2])
    assert len(table) == 7998


def test_a_followed_table_is_warm_before_it_is_seen(s3, served):
    table = reopen(s3, max_staleness=8)
    served.upsert(items(range(8000, 9000), seed=3))
    wait_until(lambda: len(table) == 9000)
    requests = requests_of(s3, lambda: table.search(clustered(50, seed=3)))
    assert [request for request in requests if request.method != "HEAD"] == []


def test_a_read_fails_rather_than_be_staler_than_allowed(s3):
    create(s3, items(range(3)))
    options = {**s3.options, "max_attempts": 1}
    table = lakevec.open(s3.table, storage_options=options, max_staleness=0.05)
    s3.meddle = lambda request: failure(503, "SlowDown")
    time.sleep(0.2)
    with pytest.raises(lakevec.StorageError, match="HTTP 503"):
        len(table)


def test_the_disk_cache_serves_other_handles_and_survives_damage(s3, served, tmp_path):
    def search():
        assert reopen(s3).search(queries) == hits

    def data_reads():
        return [
            r for r in requests_of(s3, search) if "/bucket-" in r.target or "/index/" in r.target
        ]

    queries = clustered(50, seed=2)
    hits = served.search(queries)
    lakevec.configure(cache_dir=tmp_path / "cache")
    reopen(s3).warm()
    assert data_reads() == []
    for number, block in enumerate((tmp_path / "cache").iterdir()):
        contents = block.read_bytes()
        block.write_bytes(
            contents[:-9] if number % 2 else contents[:-1] + bytes([contents[-1] ^ 1])
        )
    assert data_reads()
    assert data_reads() == []


def test_the_disk_cache_keeps_to_its_size(s3, tmp_path):
    (tmp_path / "mine").write_bytes(bytes(5 << 20))
    lakevec.configure(cache_dir=tmp_path, cache_size="2 MiB")
    assert create(s3, clustered(8000, dim=200), index="none").to_arrow().num_rows == 8000
    assert 1 << 20 < sum(file.stat().st_size for file in tmp_path.glob("*-block")) <= 2 << 20
    assert (tmp_path / "mine").exists()


def test_a_table_larger_than_the_memory_limit_is_searched(s3):
    vectors = clustered(12_000, dim=256)
    lakevec.configure(memory_limit="8 MiB")
    create(s3, vectors, metric="l2")
    table = reopen(s3)
    table.warm()
    for exact in (False, True):
        assert table.search(vectors[:40], 1, exact=exact)["id"].to_pylist() == list(range(40))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_has_connections_and_a_follower_of_its_own(s3):
    create(s3, items(range(3)))
    table = reopen(s3, max_staleness=0.02)
    for key in range(3):
        if (child := os.fork()) == 0:
            try:
                signal.alarm(60)
                os._exit(0 if len(table) == 3 - key and table.delete([key]).rows == 1 else 1)
            finally:
                os._exit(2)
        assert os.waitpid(child, 0)[1] == 0
        wait_until(lambda left=2 - key: len(table) == left)


@pytest.mark.parametrize("call", ["len(table)", "table.delete([1])"])
def test_ctrl_c_stops_a_call_that_the_store_never_answers(s3, call):
    table = create(s3, items(range(3)))
    script = (
        "import sys, lakevec; table = lakevec.open(sys.argv[1], max_staleness=0)\n"
        "print(flush=True)\n"
        f"input()\ntry: {call}\nexcept KeyboardInterrupt: print('stopped')"
    )
    released, once = threading.Event(), threading.Lock()

    def stall(request):
        if call.startswith("len") or "/manifest/" in request.target:
            if once.acquire(blocking=False):
                child.send_signal(signal.SIGINT)
            released.wait()
            return HANG_UP

    command, pipe = [sys.executable, "-c", script, s3.table], subprocess.PIPE
    with subprocess.Popen(
        command, env=os.environ | s3.environment, stdin=pipe, stdout=pipe
    ) as child:
        try:
            child.stdout.readline()
            s3.meddle = stall
            assert child.communicate(b"\n", timeout=25)[0] == b"stopped\n"
        finally:
            released.set()
            child.kill()
    s3.reset()
    assert (len(table), table.verify().problems) == (3, [])


@pytest.mark.parametrize("on_s3", [True, False])
def test_a_side_index_lies_on_s3_or_on_disk(s3, tmp_path, on_s3):
    writer = create(s3, items(range(6000)), index="none", buckets=2)
    index_dir = None if on_s3 else tmp_path / "side"
    reopen(s3, index_dir=index_dir).add_index(metric="l2", side=True)
    writer.upsert(items(range(6000, 6100), seed=1))
    table = reopen(s3, index_dir=index_dir)
    table.maintain()
    assert table.info().index_coverage == 1
    assert "ivf-sq" in {step.method for step in table.explain(like=6050).steps}
    assert table.search(like=[6050, 7], k=1)["id"].to_pylist() == [6050, 7]
    assert table.verify().ok
    table.drop_index()
    assert table.info().side_indexes == []
