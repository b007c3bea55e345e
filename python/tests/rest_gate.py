"""A REST catalog's address on loopback, which logs and fails requests before something answers."""

import http.client
import json
import threading
from contextlib import closing, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

# What `Gate.meddle` may return, beside None and a reply of its own.
HANG_UP, LOSE_REPLY = "hang up", "lose the reply"


@dataclass
class Request:
    method: str
    target: str
    headers: dict
    body: bytes


def reply(value, status=200, headers=None):
    return status, headers or {}, json.dumps(value).encode()


def forward_to(uri):
    def answer(request):
        with closing(http.client.HTTPConnection(urlsplit(uri).netloc)) as connection:
            connection.request(request.method, request.target, request.body, request.headers)
            response = connection.getresponse()
            return response.status, {}, response.read()

    return answer


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        request = Request(self.command, self.path, headers, body)
        self.server.log.append(request)
        verdict = self.server.meddle(request)
        answer = self.server.answer(request) if verdict in (None, LOSE_REPLY) else verdict
        if verdict in (HANG_UP, LOSE_REPLY):
            self.close_connection = True
            return
        status, fields, contents = answer
        self.send_response_only(status)
        for name, value in {"Content-Length": len(contents), **fields}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(contents)

    do_DELETE = do_GET = do_POST = serve

    def handle(self):
        with suppress(ConnectionError):
            super().handle()


class Gate(ThreadingHTTPServer):
    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.meddle, self.log = answer, lambda request: None, []
        self.uri = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def script(self, method, suffix, *verdicts):
        """Gives the next such requests these verdicts in turn. Returns those still to be given."""
        left = list(verdicts)

        def meddle(request):
            if not (left and request.method == method and request.target.endswith(suffix)):
                return None
            verdict = left.pop(0)
            return verdict(request) if callable(verdict) else verdict

        self.meddle = meddle
        return left
