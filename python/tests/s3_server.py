"""An S3 server on loopback: moto, behind a gate that logs, delays and fails.

The gate also checks what moto does not: signatures, checksums, the keys of SSE-C, which headers
of encryption each operation may have, and R2's rule on the sizes of parts.
"""

import base64
import hashlib
import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, unquote

import botocore.session
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from moto.moto_server.werkzeug_app import create_backend_app

KEY_ID, SECRET, REGION = "AKIAMADEUP", "made/up+secret:key", "us-east-1"
BUCKET = "lake"

# What `S3Server.meddle` may return, beside None and a reply of its own.
HANG_UP, LOSE_REPLY, DAMAGE = "hang up", "lose the reply", "damage the body"

CUSTOMER_KEY = "x-amz-server-side-encryption-customer-key"
SOURCE_KEY = "x-amz-copy-source-server-side-encryption-customer-key"


@dataclass
class Request:
    method: str
    target: str
    headers: dict
    start: float
    end: float = 0
    sent: int = 0

    @property
    def operation(self):
        """Its name in S3's API."""
        if "list-type=" in self.target:
            return "ListObjectsV2"
        if "uploadId=" in self.target:
            whole = "CompleteMultipartUpload" if self.method == "POST" else "AbortMultipartUpload"
            return "UploadPart" if self.method == "PUT" else whole
        if "x-amz-copy-source" in self.headers:
            return "CopyObject"
        return "CreateMultipartUpload" if self.method == "POST" else f"{self.method.title()}Object"


@cache
def _s3_model():
    return botocore.session.Session().get_service_model("s3")


@cache
def headers_of(operation):
    """The headers that botocore's model of S3 gives an operation."""
    members = _s3_model().operation_model(operation).input_shape.members.values()
    return {member.serialization.get("name", "").lower() for member in members}


def md5(contents):
    return base64.b64encode(hashlib.md5(contents).digest()).decode()


def failure(status, code, message="made to fail"):
    return status, {}, f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode()


def round_trips(requests):
    """The longest chain of requests of which each began after the one before had ended."""
    count, end = 0, 0
    for request in sorted(requests, key=lambda request: request.end):
        if request.start >= end:
            count, end = count + 1, request.end
    return count


def is_signed(request):
    """As botocore signs it. Like S3, this decodes the path and query and encodes them again."""
    form = r"AWS4-HMAC-SHA256 Credential=(\w+)/\d+/([\w-]+)/.*SignedHeaders=(.*), Signature=(\w+)"
    if not (match := re.fullmatch(form, request.headers.get("authorization", ""))):
        return False
    key_id, region, names, signature = match.groups()
    headers = {name: request.headers[name] for name in names.split(";")}
    path, _, query = request.target.partition("?")
    url = f"http://{headers['host']}{quote(unquote(path))}"
    parameters = dict(parse_qsl(query, keep_blank_values=True))
    again = AWSRequest(request.method, url, headers, params=parameters)
    again.context["timestamp"] = headers["x-amz-date"]
    signer = S3SigV4Auth(Credentials(KEY_ID, SECRET), "s3", region)
    text = signer.string_to_sign(again, signer.canonical_request(again))
    covered = all(name in headers for name in request.headers if name.startswith("x-amz-"))
    return key_id == KEY_ID and covered and signer.signature(text, again) == signature


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        server = self.server
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.path, headers, time.monotonic())
        body = self.rfile.read(int(headers.get("content-length", 0)))
        time.sleep(server.delay)
        verdict = server.meddle(request)
        if verdict == DAMAGE:
            verdict, body = None, body[:-1] + bytes([body[-1] ^ 1])
        reply = server.answer(request, body) if verdict in (None, LOSE_REPLY) else verdict
        if verdict in (HANG_UP, LOSE_REPLY):
            self.close_connection = True
            return
        status, fields, contents = reply
        request.end, request.sent = time.monotonic(), len(contents)
        server.log.append(request)
        self.send_response_only(status)
        for name, value in {"Content-Length": len(contents), **fields}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else contents)

    do_DELETE = do_GET = do_HEAD = do_POST = do_PUT = serve

    def handle(self):
        with suppress(ConnectionError):
            super().handle()


class S3Server(ThreadingHTTPServer):
    """With `remember`, it cuts ranges from its own copy of a file, as moto is slow at that."""

    request_queue_size = 256

    def __init__(self, remember=False):
        super().__init__(("127.0.0.1", 0), _Handler)
        self._moto = create_backend_app("s3").test_client(use_cookies=False)
        self._lock = threading.Lock()  # moto's conditional put is not atomic.
        self._files = {} if remember else None
        self._customer_keys = {}  # By path.
        self._part_sizes = {}  # By upload, and then by number.
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        self.options = {
            "endpoint": self.endpoint,
            "region": REGION,
            "access_key_id": KEY_ID,
            "secret_access_key": SECRET,
        }
        self.environment = {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_REGION": REGION,
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self.reset()
        self.call("PUT", f"/{BUCKET}")
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def reset(self):
        self.log, self.delay, self.meddle = [], 0, lambda request: None

    def call(self, method, target, body=b"", headers=None):
        """Straight to moto."""
        path, _, query = target.partition("?")
        headers = {
            "authorization": f"AWS4-HMAC-SHA256 Credential={KEY_ID}/0/{REGION}/s3",
            **(headers or {}),
        }
        with self._lock:
            reply = self._moto.open(
                path, method=method, query_string=query, data=body, headers=headers
            )
            return reply.status_code, {k.title(): v for k, v in reply.headers}, reply.get_data()

    def keys(self, prefix):
        listing = self.call("GET", f"/{BUCKET}?list-type=2&max-keys=100000&prefix={prefix}")[2]
        return re.findall("<Key>(.*?)</Key>", listing.decode())

    def answer(self, request, body):
        if not is_signed(request):
            return failure(403, "SignatureDoesNotMatch")
        if refusal := self._check_headers(request, body) or self._check_parts(request, body):
            return refusal
        path = request.target
        if self._files is not None:
            if request.method == "GET" and re.search("/(data|index)-[^/]*$", path):
                return self._cut(path, request.headers["range"])
            self._files.pop(path, None)
        headers = {k: v for k, v in request.headers.items() if k not in ("host", "authorization")}
        return self.call(request.method, path, body, headers)

    def _check_headers(self, request, body):
        headers, operation = request.headers, request.operation
        if {name for name in headers if "-encryption" in name} - headers_of(operation):
            return failure(400, "InvalidArgument")
        if "content-md5" in headers and headers["content-md5"] != md5(body):
            return failure(400, "BadDigest")
        for name in {CUSTOMER_KEY, SOURCE_KEY} & set(headers):
            described = headers.get(f"{name}-md5"), headers.get(name.replace("-key", "-algorithm"))
            if described != (md5(base64.b64decode(headers[name])), "AES256"):
                return failure(400, "InvalidArgument")

        path, keys = request.target.partition("?")[0], self._customer_keys
        key = headers.get(CUSTOMER_KEY)
        if operation == "CopyObject" and keys.get(headers["x-amz-copy-source"]) != headers.get(
            SOURCE_KEY
        ):
            return failure(400, "InvalidRequest")
        if operation in ("PutObject", "CopyObject", "CreateMultipartUpload"):
            keys[path] = key
        elif operation == "DeleteObject":
            keys.pop(path, None)
        elif CUSTOMER_KEY in headers_of(operation) and keys.get(path, key) != key:
            return failure(400, "InvalidRequest")
        return None

    def _check_parts(self, request, body):
        query = dict(parse_qsl(request.target.partition("?")[2]))
        if request.operation == "UploadPart":
            self._part_sizes.setdefault(query["uploadId"], {})[int(query["partNumber"])] = len(body)
        if request.operation == "CompleteMultipartUpload":
            *sizes, last = (size for _, size in sorted(self._part_sizes[query["uploadId"]].items()))
            if len(set(sizes)) > 1 or last > max(sizes, default=last):
                return failure(400, "InvalidPart")
        return None

    def _cut(self, path, wanted):
        if (file := self._files.get(path)) is None:
            status, fields, file = self.call("GET", path)
            if status != 200:
                return status, fields, file
            self._files[path] = file
        first, last = map(int, re.findall(r"\d+", wanted))
        piece = memoryview(file)[first : last + 1]
        return 206, {"Content-Range": f"bytes {first}-{first + len(piece) - 1}/{len(file)}"}, piece
