"""A remote server that misbehaves."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from crystalcode.conversation import Cancel
from crystalcode.engine.mcp.address import Address, McpError
from crystalcode.engine.mcp.messages import MAX_MESSAGE_BYTES
from tests.engine.mcp.harness import PATIENCE, Watched, eventually, leaving_nothing

STREAM = {"Content-Type": "text/event-stream"}


class Handler(BaseHTTPRequestHandler):
    """Keeps sessions properly, except where `server.ways` has a way for the method or the verb."""

    def serve(self):
        size = int(self.headers.get("Content-Length", 0))
        self.message = json.loads(self.rfile.read(size)) if size else {}
        self.what = self.message.get("method", self.command)
        self.server.seen.append(self)
        with suppress(OSError):
            self.server.ways.get(self.what, Handler.behave)(self)

    do_GET = do_POST = do_DELETE = serve

    def behave(self):
        server = self.server
        if self.what == "initialize":
            server.session = f"s{len(server.of('initialize'))}"
            result = {"protocolVersion": "2025-06-18", "capabilities": {}}
            self.reply(200, self.answer(result), {"Mcp-Session-Id": server.session})
        elif self.headers["Mcp-Session-Id"] != server.session:
            self.reply(*server.expiry)
        elif "id" in self.message:
            self.reply(200, self.answer({"session": server.session}))
        else:
            self.reply(405 if self.command == "GET" else 202)

    def answer(self, result):
        return json.dumps({"jsonrpc": "2.0", "id": self.message["id"], "result": result})

    def reply(self, status, body="", headers=()):
        self.send_response(status)
        for name, value in dict(headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def hold(self):
        """Until the client hangs up."""
        self.rfile.read(1)
        self.server.hung_up.set()

    def log_message(self, *_):
        pass


class Site(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/mcp"
        self.seen, self.ways, self.session, self.expiry = [], {}, None, (404, "")
        self.hung_up = threading.Event()

    def of(self, what):
        return [request for request in self.seen if request.what == what]


@pytest.fixture
def site():
    with leaving_nothing(), Site() as made:
        threading.Thread(target=made.serve_forever, args=(0.005,), daemon=True).start()
        yield made
        made.shutdown()


def replying(*reply):
    return lambda request: request.reply(*reply)


def failure(address):
    client = Watched(address)
    with pytest.raises(McpError) as caught:
        client.connect(PATIENCE, Cancel())
    client.close()
    return str(caught.value)


def test_a_session_from_greeting_to_farewell(site):
    with Watched(Address("http", url=site.url + "?k=v", headers={"x-key": "hush"})) as client:
        client.ask("work")
    order = [request.what for request in site.seen if request.what != "GET"]
    assert order == ["initialize", "notifications/initialized", "work", "DELETE"]
    assert {(request.path, request.headers["X-Key"]) for request in site.seen} == {("/mcp?k=v", "hush")}
    sessions = {(r.headers["Mcp-Session-Id"], r.headers["Mcp-Protocol-Version"]) for r in site.seen[1:]}
    assert sessions == {("s1", "2025-06-18")}


@pytest.mark.parametrize("expiry", [(404, ""), (400, "No valid session ID provided")])
def test_an_expired_session_is_made_anew_once_for_all(site, expiry):
    with Watched(Address("http", url=site.url)) as client, ThreadPoolExecutor(6) as pool:
        client.ask("work")
        site.session, site.expiry = "forgotten", expiry
        assert list(pool.map(client.ask, ["work"] * 6)) == [{"session": "s2"}] * 6
        assert client.changes.is_set()
        site.ways["work"] = replying(*expiry)
        with pytest.raises(McpError, match="keeps forgetting"):
            client.ask("work")


@pytest.mark.parametrize("kind", ["http", "sse"])
def test_a_401_says_what_to_do_and_repeats_no_secret(site, kind):
    site.ways["initialize"] = site.ways["GET"] = lambda r: r.reply(401, f"{r.path} {r.headers} hush-a")
    url = site.url.replace("//", "//me:hush-a@") + "?key=hush%2Db"
    said = failure(Address(kind, url=url, headers={"X-Key": "Bearer hush-c"}))
    assert "token in its `headers`" in said
    assert "hush" not in said
    assert site.seen[0].headers["Authorization"] == "Basic bWU6aHVzaC1h"
    assert "bWU6" not in said


def test_bad_settings_are_named_without_their_values(site, dead_port):
    said = [
        failure(Address("http", url="hush")),
        failure(Address("sse", url="http://127.0.0.1:hush/")),
        failure(Address("http", url=site.url, headers={"X-Key": "hush\nhush"})),
        failure(Address("http", url=site.url, headers={"X-Key: hush": ""})),
        failure(Address("http", url=f"http://me:hush@127.0.0.1:{dead_port}/hush?hush")),
    ]
    starts = ["The url is", "The url is", "The header X-Key", "A name in", "Cannot reach 127.0.0.1"]
    assert [text[: len(start)] for text, start in zip(said, starts, strict=True)] == starts
    assert "hush" not in "".join(said)
    assert not site.seen


def test_a_wrong_path_reports_the_first_refusal(site):
    site.ways = dict.fromkeys(["initialize", "server/discover", "GET"], replying(404, "<html>"))
    assert failure(Address("http", url=site.url)).endswith("answered HTTP 404. Check the path of its url.")
    assert [request.what for request in site.seen] == list(site.ways)


def test_no_other_origin_is_followed(site, dead_port):
    elsewhere = f"http://127.0.0.1:{dead_port}/mcp"
    site.ways["initialize"] = replying(307, "", {"Location": elsewhere + "?hush"})
    site.ways["GET"] = replying(200, f"event: endpoint\ndata: {elsewhere}?hush\n\n", STREAM)
    for kind in ("http", "sse"):
        assert f"points to {elsewhere}, another origin" in failure(Address(kind, url=site.url))
    site.ways["initialize"] = replying(308, "", {"Location": "/mcp"})
    assert "too many times" in failure(Address("http", url=site.url))


def test_the_proxy_is_used(site, monkeypatch):
    monkeypatch.setenv("http_proxy", site.url.removesuffix("/mcp"))
    monkeypatch.setenv("no_proxy", "other.invalid")
    with Watched(Address("http", url="http://wiki.invalid/mcp")):
        assert site.seen[0].path == "http://wiki.invalid/mcp"


@pytest.mark.parametrize(
    ("way", "said"),
    [
        (replying(200, "<html>"), "without an answer"),
        (replying(202), "without an answer"),
        (replying(200, 'data: {"jsonrpc": "2.0", "id\n\ndata: [1]\n\nnoise', STREAM), "without an answer"),
        (replying(200, "{", {"Content-Length": "9"}), "broke"),
        (replying(200, "{", {"Content-Encoding": "gzip"}), "without an answer|broke"),
        (lambda request: None, "broke"),
        (replying(503, "Down for now."), "HTTP 503: Down for now. Try again later"),
        (replying(500, '{"jsonrpc": "2.0", "id": "x", "error": {"message": "Oops"}}'), "refused work: Oops"),
        (replying(200, '{"jsonrpc": "2.0", "id": null, "error": {"message": "Oops"}}'), "refused work: Oops"),
        (lambda request: request.reply(200, " " * (MAX_MESSAGE_BYTES + 1)), "16 MiB"),
        (lambda request: request.reply(200, "data: " + "x" * MAX_MESSAGE_BYTES, STREAM), "16 MiB"),
    ],
)
def test_a_bad_response_fails_only_its_call(site, way, said):
    site.ways["work"] = way
    with Watched(Address("http", url=site.url)) as client:
        with pytest.raises(McpError, match=said):
            client.ask("work")
        assert client.ask("other") == {"session": "s1"}


def test_a_stall_is_cancelled_and_hung_up_on(site):
    site.ways["work"] = site.ways["DELETE"] = Handler.hold
    with Watched(Address("http", url=site.url)) as client:
        client.ask("other")
        with pytest.raises(McpError, match=r"within 0\.3 seconds"):
            client.ask("work", seconds=0.3)
        assert site.hung_up.wait(10)
        assert eventually(lambda: site.of("notifications/cancelled"))


def test_a_broken_stream_is_resumed_after_its_last_whole_event(site):
    def resume(request):
        if request.headers["Last-Event-ID"] != "7":
            return request.reply(405)
        return request.reply(200, f"id: 8\ndata: {site.of('work')[0].answer({'late': True})}\n\n", STREAM)

    site.ways = {"work": replying(200, 'retry: 1\nid: 7\ndata:\n\nid: 8\ndata: {"js', STREAM), "GET": resume}
    with Watched(Address("http", url=site.url)) as client:
        assert client.ask("work") == {"late": True}


def test_the_standing_stream_is_opened_again(site):
    def stand(request):
        news = '{"jsonrpc": "2.0", "method": "notifications/resources/list_changed"}'
        again = request.headers["Last-Event-ID"] == "1"
        request.reply(200, f"data: {news}\n\n" if again else "retry: 1\nid: 1\n\n", STREAM)

    site.ways["GET"] = stand
    with Watched(Address("http", url=site.url)) as client:
        assert client.changes.wait(10)


def test_streams_that_stay_open_after_their_answer_do_not_pile_up(site):
    def linger(request):
        request.reply(200, f"data: {request.answer({})}\n\n", STREAM)
        request.hold()

    site.ways["work"] = linger
    with Watched(Address("http", url=site.url)) as client:
        for _ in range(12):
            client.ask("work")
        assert site.hung_up.wait(10)


def test_the_older_form_ends_with_its_stream(site):
    def stream(request):
        request.reply(200, "event: endpoint\ndata: /post\n\n", STREAM)
        eventually(lambda: site.of("initialize"))
        hello = site.of("initialize")[0].answer({"protocolVersion": "2024-11-05"})
        request.wfile.write(f"data: {hello}\n\n".encode())
        eventually(lambda: site.of("work"))

    site.ways = {"GET": stream, "initialize": replying(202), "work": replying(202)}
    with Watched(Address("sse", url=site.url)) as client:
        with pytest.raises(McpError, match="ended its event stream"):
            client.ask("work")
        assert not client.alive
        assert eventually(lambda: len(client.notes) == 1)
