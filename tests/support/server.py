"""A scripted model server on loopback. Each protocol lives under its own name: /anthropic/v1/ and so on."""

import json
import select
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import dialects
from tests.support.dialects import Say

HANG = object()  # Send nothing more until the client leaves.
DROP = object()  # Close the connection without ending the body.


@dataclass
class Raw:
    chunks: Iterable  # Bytes, seconds to wait, a threading.Event to wait for, HANG or DROP.
    status: int = 200
    headers: dict = field(default_factory=dict)


def document(value, status=200, **headers):
    return Raw([json.dumps(value).encode()], status, {k.replace("_", "-"): v for k, v in headers.items()})


def refusal(message, status=400, **fields):
    return document({"error": {"message": message, **fields}}, status)


@dataclass
class Received:
    path: str
    headers: dict
    data: bytes
    began: float  # When its headers had come.
    arrived: float

    @property
    def protocol(self):
        return next(part for part in self.path.split("/") if part in dialects.STREAMS)

    @cached_property
    def body(self):
        return json.loads(self.data)

    @property
    def text(self):
        return self.data.decode()

    @property
    def tool_names(self):
        declared = [
            d for tool in self.body.get("tools", ()) for d in tool.get("functionDeclarations", [tool])
        ]
        return [tool.get("function", tool)["name"] for tool in declared]

    @property
    def results(self):
        return [entry[2] for entry in dialects.exchanges(self.protocol, self.body) if entry[0] == "result"]

    @property
    def said(self):
        return [entry[1] for entry in dialects.exchanges(self.protocol, self.body) if entry[0] == "user"]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        self.timeout = self.server.idle_seconds
        super().setup()
        self.server.connections += 1

    def log_message(self, *_):
        """Quiet."""

    def do_POST(self):
        began = time.monotonic()
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        answer = self.server.answer(Received(self.path, headers, data, began, time.monotonic()))
        if answer is HANG:
            self._hang()
            return
        self.send_response(answer.status)
        for name, value in {**answer.headers, "Transfer-Encoding": "chunked"}.items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in answer.chunks:
            if chunk is HANG:
                self._hang()
            if chunk is HANG or chunk is DROP:
                self.close_connection = True
                return
            if isinstance(chunk, bytes):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
            elif isinstance(chunk, threading.Event):
                chunk.wait(30)
            else:
                time.sleep(chunk)
        self.wfile.write(b"0\r\n\r\n")

    do_GET = do_POST

    def _hang(self):
        self.close_connection = True
        self.server.hanging.set()
        if select.select([self.connection], [], [], 30)[0]:
            self.server.abandoned.set()


class ModelServer(ThreadingHTTPServer):
    """`script` holds a Say, a Raw, HANG, or a function of the request that gives one, for each request."""

    daemon_threads = True

    def __init__(self, *script, tls=None, strict=True):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:  # Each handler shakes hands, so that a client that stalls there holds up no other.
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.origin = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.script = list(script)
        self.strict = strict
        self.otherwise = None  # Answers once the script is used up.
        self.pages = {}  # Answers to anything but a model request, by the end of the path.
        self.requests = []
        self.other_requests = []
        self.connections = self.closed = 0
        self.idle_seconds = None  # After which it closes a silent connection.
        self.hanging = threading.Event()
        self.abandoned = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def url(self, protocol):
        return f"{self.origin}/{protocol}/v1/"

    def answer(self, request):
        if not request.path.endswith(("/completions", "/responses", "/messages", "alt=sse", "/api/chat")):
            self.other_requests.append(request)
            found = (page for end, page in self.pages.items() if request.path.endswith(end))
            return next(found, document({"error": "no such page"}, 404))
        self.requests.append(request)
        problem = self.strict and dialects.objection(request.protocol, request.body)
        if problem or not (self.script or self.otherwise):
            return document({"error": {"message": problem or "the test's script has ended"}}, 400)
        step = self.script.pop(0) if self.script else self.otherwise
        step = step(request) if callable(step) else step
        if not isinstance(step, Say):
            return step
        chunks = dialects.STREAMS[request.protocol](step)
        return Raw([part for chunk in chunks for part in (chunk, step.pause)] if step.pause else chunks)

    def finish_request(self, request, address):
        with suppress(OSError):  # Clients leave on purpose.
            super().finish_request(request, address)

    def shutdown_request(self, request):
        super().shutdown_request(request)
        self.closed += 1

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
