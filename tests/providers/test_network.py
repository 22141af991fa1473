import select
import socket
import socketserver
import ssl
import threading
import time
from contextlib import closing

import pytest
import trustme

from crystalcode.conversation import Cancel, Message
from crystalcode.engine.contract import events
from crystalcode.engine.models.selector import Choice
from crystalcode.providers import network, transport
from tests.support.dialects import PROTOCOLS, Say, call, chat
from tests.support.product import KEY, wait_until
from tests.support.screen import open_screen, say
from tests.support.server import DROP, HANG, ModelServer, Raw, document


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_one_connection_serves_many_rounds(open_agent, server, protocol):
    agent = open_agent(choice=Choice(f"my-{protocol}", "m"))
    agent.turn(call("list"), call("list"), Say("ok"))
    agent.turn(Say("ok"))
    assert (len(server.requests), server.connections) == (4, 1)


@pytest.mark.parametrize("stall", [HANG, Raw([*chat(Say("So far"))[:1], HANG])], ids=["headers", "body"])
def test_l3_cancelling_frees_the_turn_and_tells_the_server(agent, server, stall):
    def interrupt():
        server.hanging.wait(10)
        agent.cancel.set()

    threading.Thread(target=interrupt).start()
    assert agent.turn(call("list"), stall).stop == "interrupted"
    assert server.abandoned.wait(5)


def test_l3_only_the_stated_timeout_applies(product, open_agent, server, monkeypatch):
    timeouts, settimeout = [], socket.socket.settimeout
    monkeypatch.setattr(socket.socket, "settimeout", lambda s, t: (timeouts.append(t), settimeout(s, t))[1])
    agent = open_agent()
    assert agent.turn(Raw([0.2, *chat(Say("late"))])).stop == "completed"
    assert agent.session.model.target.silence_seconds > 15 * 60
    assert set(timeouts) == {transport.CONNECT_SECONDS, None} and timeouts[-1] is None

    product.configure(modelTimeoutSeconds=1)
    agent = open_agent()
    assert agent.turn(HANG, Say("ok")).stop == "completed"
    assert "modelTimeoutSeconds" in agent.of(events.Retrying)[0].message


def test_a_stream_left_open_after_its_end_marker_does_not_hold_the_turn(agent):
    assert agent.turn(Raw([*chat(call("list")), HANG]), Raw([*chat(Say("ok")), DROP])).stop == "completed"
    assert not agent.of(events.Retrying)


def test_an_oversize_response_is_refused(agent, monkeypatch):
    monkeypatch.setattr(transport, "MAX_RESPONSE_BYTES", 1 << 20)
    assert agent.turn(Raw(iter(lambda: b": padding\n" * 1000, None))).stop == "failed"
    assert "past 1 MiB" in agent.notes


def test_a_redirect_is_not_followed_and_a_key_is_not_repeated(agent, server):
    assert agent.turn(document({}, 307, location=server.url("deepseek"))).stop == "failed"
    assert agent.turn(document({"error": f"bad key {KEY}"}, 401)).stop == "failed"
    assert len(server.requests) == 2
    assert "has moved" in agent.notes and "Check the API key" in agent.notes and KEY not in agent.notes


def test_a_server_that_is_down_is_named(product, dead_port):
    outcome = product.run(flags=["--base-url", f"http://user:secret@127.0.0.1:{dead_port}/v1", "-m", "m"])
    assert (outcome.code, len(outcome.of("retry"))) == (2, 2)
    assert f"Cannot reach 127.0.0.1:{dead_port}" in outcome.out and "secret" not in outcome.out + outcome.err


@pytest.mark.parametrize("case", [str.lower, str.upper])
@pytest.mark.parametrize(
    ("url", "no_proxy", "direct"),
    [
        ("http://a.example/", "", False),
        ("http://localhost:1/", "", True),
        ("http://127.9.9.9/", "", True),
        ("http://[::1]/", "", True),
        ("http://a.example/", "x, .Example", True),
        ("http://a.example/", "*.example", True),
        ("http://notexample/", "example", False),
        ("http://a.example:81/", "a.example:81", True),
        ("http://a.example:82/", "a.example:81", False),
        ("http://192.0.2.7/", "192.0.2.0/24", True),
        ("http://a.example/", "*", True),
    ],
)
def test_n1_who_goes_through_the_proxy(case, url, no_proxy, direct):
    environment = {case("http_proxy"): "proxy.example:3128", case("no_proxy"): no_proxy}
    assert network.proxy_for(url, environment) == (None if direct else "http://proxy.example:3128")


@pytest.mark.parametrize("variable", ["http_proxy", "HTTP_PROXY"])
def test_n1_a_real_proxy_is_used_except_for_loopback(product, server, variable):
    with ModelServer(Say("by proxy")) as proxy:
        product.env[variable] = proxy.origin
        assert "direct" in product.run(Say("direct")).out
        assert "by proxy" in product.run(flags=["--base-url", "http://models.test/openai", "-m", "m"]).out
        assert [request.path for request in proxy.requests] == ["http://models.test/openai/chat/completions"]


@pytest.fixture
def secure(product):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1", "models.test").configure_cert(context)
    authority.cert_pem.write_to_path(product.user / "ca.pem")
    with ModelServer(Say("over TLS"), tls=context) as started:
        yield started


def test_n2_an_unknown_issuer_fails_once_and_a_named_one_is_trusted(product, secure):
    flags = ["--base-url", secure.url("openai"), "-m", "m"]
    refused = product.run(flags=flags)
    assert (refused.code, refused.of("retry"), secure.requests) == (2, [], [])
    assert all(word in refused.of("error")[0]["message"] for word in ("127.0.0.1", "SSL_CERT_FILE"))
    product.env["SSL_CERT_FILE"] = str(product.user / "missing.pem")
    assert "missing.pem" in product.run(flags=flags).of("error")[0]["message"]
    product.env["SSL_CERT_FILE"] = str(product.user / "ca.pem")
    assert "over TLS" in product.run(flags=flags).out


def test_n2_the_system_store_is_trusted_beside_the_named_file(product, secure, monkeypatch):
    trustme.CA().cert_pem.write_to_path(product.user / "system.pem")
    paths = ssl.get_default_verify_paths()._replace(openssl_cafile=str(product.user / "system.pem"))
    monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: paths)
    monkeypatch.setenv("SSL_CERT_FILE", str(product.user / "ca.pem"))
    trustme.CA().cert_pem.write_to_path(product.user / "company.pem")  # Not in a conda Python's own store.
    monkeypatch.setattr(network, "_SYSTEM_BUNDLES", ("/no/such.pem", str(product.user / "company.pem")))
    context = network.tls_context(needed=True)
    assert (len(context.get_ca_certs()), context.verify_mode) == (3, ssl.CERT_REQUIRED)


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_long_stream_comes_in_batches_and_none_is_held_while_the_server_is_silent(
    product, server, secure, scheme, monkeypatch
):
    monkeypatch.setenv("SSL_CERT_FILE", str(product.user / "ca.pem"))
    far, tokens, all_seen = secure if scheme == "https" else server, 200, threading.Event()
    far.pages["/stream"] = Raw([b"<", 0.3, *[b".", 0.002] * tokens, all_seen, b">"])
    batches = []
    with (
        closing(transport.Transport(far.origin, 10)) as link,
        link.open("stream", {}, None, Cancel()) as body,
    ):
        for batch in body:
            batches.append(batch)
            if b"".join(batches).count(b".") == tokens:
                all_seen.set()
    assert b"".join(batches) == b"<" + b"." * tokens + b">"
    assert len(batches) < tokens / 2


def test_https_tunnels_through_a_proxy(product, secure):
    asked = []

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self):
            asked.append(self.request.recv(4096).split()[:2])
            with socket.create_connection(secure.server_address) as far:
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                other = {far: self.request, self.request: far}
                while data := (end := select.select(list(other), [], [])[0][0]).recv(65536):
                    other[end].sendall(data)

    with socketserver.TCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        threading.Thread(target=lambda: [proxy.handle_request() for _ in range(2)], daemon=True).start()
        product.env["HTTPS_PROXY"] = f"http://127.0.0.1:{proxy.server_address[1]}"
        product.env["SSL_CERT_FILE"] = str(product.user / "ca.pem")
        assert "over TLS" in product.run(flags=["--base-url", "https://models.test/openai", "-m", "m"]).out
    assert asked == [[b"CONNECT", b"models.test:443"]] * 2  # For its list of models, and for the turn.


def test_n3_only_the_configured_endpoint_is_contacted(open_agent, server, monkeypatch):
    looked_up, getaddrinfo = [], socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda *a: looked_up.append(a[:2]) or getaddrinfo(*a))
    open_agent().turn(call("list"), Say("ok"))
    assert (looked_up, server.other_requests) == ([server.server_address], [])


def test_typing_a_message_opens_the_connection_and_sends_nothing(product, secure):
    product.reach_here("lab", "openai", baseUri=secure.url("openai"), models={"m": {"contextWindow": 99_000}})
    with open_screen(product, "-p", "lab", env={"SSL_CERT_FILE": str(product.user / "ca.pem")}) as terminal:
        say(terminal, "/status", "Workspace")
        assert secure.connections == 0
        terminal.type("hello")
        wait_until(lambda: secure.connections)
        typed_by = time.monotonic()
        say(terminal, " there", "over TLS")
    (request,) = secure.requests
    assert (secure.connections, secure.other_requests, request.said) == (1, [], ["hello there"])
    assert request.began > typed_by


def test_an_early_connection_that_the_server_closed_costs_no_retry(agent, server):
    server.idle_seconds = 0.05
    agent.session.model.connect()
    wait_until(lambda: server.closed)
    assert (
        agent.turn(Say("ok")).stop == "completed"
        and not agent.of(events.Retrying)
        and server.connections == 2
    )


def test_an_early_connection_that_failed_costs_no_retry_and_leaves_no_thread(agent, server, monkeypatch):
    before, tried = set(threading.enumerate()), threading.Event()
    with monkeypatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", lambda *_: tried.set() or [])
        agent.session.model.connect()
        wait_until(lambda: tried.is_set() and set(threading.enumerate()) <= before)
    assert agent.turn(Say("ok")).stop == "completed" and not agent.of(events.Retrying)


def test_an_unused_early_connection_is_closed_with_the_session(agent, server):
    agent.session.model.connect()
    wait_until(lambda: server.connections)
    agent.session.close()
    wait_until(lambda: server.closed)
    assert server.requests == server.other_requests == []


def test_a_connection_that_closes_while_a_tool_runs_is_opened_again_before_its_end(
    product, open_agent, secure, monkeypatch
):
    def finish_when_connected():
        wait_until(lambda: secure.closed)
        secure.idle_seconds = None
        wait_until(lambda: secure.connections == 2)
        product.write("go", "")

    monkeypatch.setenv("SSL_CERT_FILE", str(product.user / "ca.pem"))
    product.reach_here("lab", "openai", baseUri=secure.url("openai"), models={"m": {"contextWindow": 99_000}})
    secure.script.insert(
        0, call("bash", command="for _ in $(seq 200); do [ -e go ] && exit; sleep 0.05; done; false")
    )
    secure.idle_seconds = 0.5
    threading.Thread(target=finish_when_connected, daemon=True).start()
    open_agent(choice=Choice("lab", "m")).turn()
    assert (secure.requests[1].results, secure.connections) == (["exit 0\n"], 2)


def test_a_held_connection_gives_way_to_a_side_request(agent, server):
    agent.session.thread.record([Message("user", "a"), Message("assistant", "b")])
    agent.session.model.connect()
    wait_until(lambda: server.connections)
    server.script.append(lambda request: wait_until(lambda: server.closed) and Say("In short."))
    agent.command("/compact full")
    assert agent.session.thread.items[0].role == "summary"
