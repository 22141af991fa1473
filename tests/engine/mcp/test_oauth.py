"""Signing in to an MCP server, from its first refusal to the renewal of its tokens."""

import base64
import json
import os
import re
import shutil
import signal
import socket
import stat
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from crystalcode.base.errors import UserError
from crystalcode.conversation import Cancel
from crystalcode.engine.config.home import Home
from crystalcode.engine.mcp import servers
from crystalcode.engine.mcp.address import Address, McpError
from crystalcode.engine.mcp.oauth import browser, challenge, discovery, guard, login
from crystalcode.engine.mcp.oauth.challenge import Challenge, SignInNeeded
from crystalcode.engine.mcp.oauth.guard import LOOPBACK, PRIVATE, PUBLIC, Guard
from crystalcode.engine.mcp.oauth.store import Store
from tests.engine.mcp.guarded_server import ISSUER, RESOURCE, agreed, fetch, guarded
from tests.engine.mcp.harness import Watched
from tests.engine.shell.sandbox.marks import needs_sandbox
from tests.support.dialects import Say, call
from tests.support.product import ROOT, files_limited_to, wait_until
from tests.support.pty import LineTerminal
from tests.support.screen import open_screen, say

FULL = ["--approval", "full"]
PASTE = "paste its address here"


@pytest.fixture
def site(product):
    with guarded() as made:
        define(product, made.url)
        yield made


def define(product, url, project=False, **fields):
    product.extend("", {"mcp.json": {"mcpServers": {"wiki": {"url": url, **fields}}}}, project)


def address():
    return login.address_of(servers.scan(Home(), None)[0], Home(), os.getcwd())


def sign_in(visit=lambda url, remark, over: agreed(url)):
    return login.sign_in(address(), visit, None, Cancel())


def refused(**options):
    with pytest.raises(UserError) as caught:
        sign_in(**options)
    assert not store().load().access_token
    return str(caught.value)


def store():
    return Store(Home(), address())


def whoami():
    with Watched(address()) as client:
        return client.tool("whoami")


def test_the_whole_flow(product, site):
    site.documents[ISSUER]["scopes_supported"] = ["offline_access"]
    with pytest.raises(SignInNeeded, match="`crystal mcp login wiki`"):
        whoami()
    assert sign_in() == "Signed in to the MCP server wiki."
    assert whoami() == f"You are {next(iter(site.access_tokens))}."
    (registered,), (asked,), (paid,) = map(site.at, ("/register", "/authorize", "/token"))
    assert registered.fields["application_type"] == "native"
    assert registered.fields["redirect_uris"] == [asked.fields["redirect_uri"]]
    assert asked.fields["scope"] == "read offline_access"
    assert asked.fields["resource"] == paid.fields["resource"] == site.url
    assert {each.place for each in site.seen if each.token} == {"/mcp"}
    path = Path(store().path)
    assert [stat.S_IMODE(each.stat().st_mode) for each in (path, path.parent)] == [0o600, 0o700]
    assert product.command("mcp", "logout", "wiki").out == "Signed out of the MCP server wiki.\n"
    assert not site.refresh_tokens and not path.exists()
    assert "not signed in" in login.sign_out(address(), Cancel())


@pytest.mark.parametrize("has_metadata", [True, False])
def test_a_server_of_2025_03_26(site, has_metadata):
    site.challenge, metadata = "Basic realm=x", site.documents[ISSUER]
    site.documents = {ISSUER.removesuffix("/id"): metadata} if has_metadata else {}
    site.answer = {} if has_metadata else {"iss": None}
    sign_in()
    assert "You are" in whoami() and "scope" not in site.at("/authorize")[0].fields


def test_metadata_is_sought_in_each_usual_place(site):
    described, metadata = site.documents[RESOURCE], site.documents[ISSUER]
    described |= {"resource": f"{site.origin}/", "scopes_supported": ["a", "b"]}
    site.challenge = "Bearer"
    site.documents = {
        RESOURCE.removesuffix("/mcp"): described,
        "/id/.well-known/openid-configuration": metadata,
    }
    sign_in()
    assert [each.place for each in site.seen if "well-known" in each.place] == [
        *(RESOURCE, RESOURCE.removesuffix("/mcp"), ISSUER),
        *("/.well-known/openid-configuration/id", "/id/.well-known/openid-configuration"),
    ]
    assert site.at("/authorize")[0].fields.items() >= {"scope": "a b", "resource": f"{site.origin}/"}.items()


@pytest.mark.parametrize("method", ["client_secret_basic", "client_secret_post"])
def test_a_configured_client(product, site, monkeypatch, method):
    monkeypatch.setenv("SECRET", "s:e cret")
    site.documents["/own"] = site.documents.pop(ISSUER) | {"token_endpoint_auth_methods_supported": [method]}
    oauth = {"clientId": "me", "clientSecret": "${SECRET}", "scopes": "x y"}
    oauth["authServerMetadataUrl"] = f"{site.origin}/own"
    with socket.create_server(("127.0.0.1", 0)) as holder:
        define(product, site.url, oauth=oauth | {"callbackPort": (port := holder.getsockname()[1])})
        assert f"Cannot listen on port {port}" in refused()
    sign_in()
    (asked,), (paid,) = site.at("/authorize"), site.at("/token")
    assert (asked.fields["redirect_uri"], asked.fields["scope"]) == (
        f"http://localhost:{port}/callback",
        "x y",
    )
    basic = f"Basic {base64.b64encode(b'me:s%3Ae%20cret').decode()}"
    sent = paid.token, paid.fields.get("client_secret")
    assert sent == ((basic, None) if method.endswith("basic") else ("", "s:e cret"))
    site.documents["/own"]["issuer"] += "2"
    with pytest.raises(UserError, match="clientId belongs to"):
        sign_in()
    assert not site.at("/register")


def test_a_client_metadata_document_comes_only_from_the_entry(product, site):
    site.documents[ISSUER] |= {"client_id_metadata_document_supported": True, "registration_endpoint": None}
    assert "oauth.clientId" in refused()
    define(product, site.url, oauth={"clientMetadataUrl": "https://me.example.test/client.json"})
    sign_in()
    assert site.at("/token")[0].fields["client_id"] == "https://me.example.test/client.json"


def test_another_issuer_gets_a_new_registration(site):
    sign_in()
    site.issuer = site.documents[ISSUER]["issuer"] = site.origin
    site.documents[RESOURCE]["authorization_servers"] = [f"{site.origin}/"]
    site.documents[ISSUER.removesuffix("/id")] = site.documents[ISSUER]
    sign_in()
    assert len({each.fields["client_id"] for each in site.at("/token")}) == 2


def test_more_scope_is_asked_for_with_the_earlier_and_only_once(site):
    sign_in()
    with Watched(address()) as client:
        with pytest.raises(SignInNeeded, match=r"more rights \(write\).*mcp login wiki"):
            client.tool("write")
        sign_in()
        assert "You are" in client.tool("write")
        site.access_tokens = dict.fromkeys(site.access_tokens, "read")
        with pytest.raises(McpError, match="did not give") as caught:
            client.tool("write")
    assert not isinstance(caught.value, SignInNeeded) and len(site.at("/register")) == 1
    assert [each.fields["scope"] for each in site.at("/authorize")] == ["read", "read write"]


@pytest.mark.parametrize(
    ("document", "change", "said"),
    [
        (RESOURCE, {"resource": "https://other.example.test/mcp"}, "another resource"),
        (RESOURCE, {"resource": "\x1b[2J\n"}, "another resource"),
        (RESOURCE, {"authorization_servers": ["file:///id\x1b[2J\n"]}, "not an HTTP address"),
        (ISSUER, {"issuer": "https://other.example.test"}, "another issuer"),
        (ISSUER, {"code_challenge_methods_supported": ["plain"]}, "PKCE"),
        (ISSUER, {"authorization_endpoint": "javascript:alert(1)"}, "not an HTTP address"),
        (ISSUER, {"token_endpoint": 5}, "not an HTTP address"),
    ],
)
def test_bad_metadata_stops_before_the_browser(site, document, change, said):
    site.documents[document] |= change
    message = refused(visit=None)
    assert said in message and message.isprintable() and not site.at("/register")


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ({"iss": None}, "does not come from"),
        ({"iss": "https://other.example.test", "error": "hush"}, "does not come from"),
        ({"error": "access_denied", "error_description": "No\x1b[2J\nway"}, "(access_denied: No way)"),
    ],
)
def test_a_bad_answer_is_not_exchanged(site, answer, said):
    site.documents[ISSUER]["authorization_response_iss_parameter_supported"] = True
    site.answer = answer
    message = refused()
    assert said in message and "hush" not in message and not site.at("/token")


def test_the_listener_ignores_strangers_and_works_beside_the_paste(site):
    remarks = []

    def visit(url, remark, over):
        remarks.append(remark)
        end = agreed(url)
        if len(remarks) == 1:
            assert fetch(end.replace("state=", "state=x")).status_code == 400
            return url
        assert fetch(end).status_code == 200
        return over.sleep(30)

    sign_in(visit)
    assert "not the address" in remarks[1] and "You are" in whoami()


def test_giving_up_and_waiting_too_long(site, monkeypatch):
    assert "given up" in refused(visit=lambda *_: None)
    monkeypatch.setattr(browser, "MAX_SIGN_IN_SECONDS", 0.01)
    assert "Nobody signed in" in refused(visit=lambda url, remark, over: over.sleep(30))


@pytest.mark.parametrize(
    ("server", "nearness", "target", "found", "said"),
    [
        ("https://a.test", PUBLIC, "https://b.test", ["8.8.8.8"], ""),
        ("https://a.test", PUBLIC, "http://b.test", ["8.8.8.8"], "not encrypted"),
        ("https://a.test", PUBLIC, "https://b.test", ["8.8.8.8", "10.0.0.1"], "more private"),
        ("https://a.test", PUBLIC, "https://a.test", ["::ffff:127.0.0.1"], "more private"),
        ("https://a.test", PRIVATE, "https://b.test", ["10.0.0.1"], ""),
        ("https://a.test", PRIVATE, "http://b.test", ["10.0.0.1"], "not encrypted"),
        ("https://a.test", PRIVATE, "https://b.test", ["0.0.0.0"], "more private"),
        ("http://a.test", PUBLIC, "http://a.test/token", ["8.8.8.8"], ""),
        ("http://localhost:1", LOOPBACK, "http://localhost:2", ["127.0.0.1", "::1"], ""),
        ("http://localhost:1", LOOPBACK, "http://b.test", [], "not encrypted"),
        ("http://localhost:1", LOOPBACK, "https://b.test", ["169.254.169.254"], "more private"),
    ],
)
def test_which_addresses_metadata_may_name(server, nearness, target, found, said):
    def check():
        Guard(guard.parse(server), nearness).check(guard.parse(target), found)

    if said:
        with pytest.raises(McpError, match=said):
            check()
    else:
        check()


def test_the_guard_stands_before_every_request_and_redirect(site):
    with pytest.raises(McpError, match="more private"):
        Guard(guard.parse("https://a.test"), PRIVATE).get(site.url, Cancel())
    assert not site.seen
    site.ways["/away"] = lambda request: request.reply(302, Location="file:///away")
    with pytest.raises(McpError, match="not an HTTP address"):
        Guard.around(site.url).get(f"{site.origin}/away", Cancel())


def test_reading_challenges_and_resources():
    header = 'Basic scope="no", BEARER realm="a, scope=\\"b\\"", scope="x \x1b y", error=insufficient_scope'
    assert challenge.parse(header) == Challenge("", ("x", "y"), True)
    assert challenge.parse('Basic realm="Bearer"') is None
    assert discovery.covers("HTTPS://A.test:443/team/", "https://a.test/team/mcp")
    assert not any(
        discovery.covers(r, "https://a.test/team") for r in ("https://a.test/te", "https://a.te", "")
    )


def test_no_browser_opens_over_ssh_unless_one_is_named():
    remote = {"PATH": os.environ["PATH"], "DISPLAY": ":0", "SSH_CONNECTION": "x"}
    assert browser.command(remote) == []
    assert browser.command(remote | {"BROWSER": "no-such-program:true %s"}) == ["true", "%s"]


def test_a_token_goes_only_to_its_own_address(product, site):
    sign_in()
    with guarded() as other:
        for url in (other.url, f"{site.url}?tenant=2"):
            site.seen.clear()
            define(product, url, project=True)
            outcome = product.run(Say("Done."), flags=["--workspace-trust", "off"])
            assert outcome.code == 0 and (outcome.out + outcome.err).count("crystal mcp login wiki") == 1
            assert [each.token for each in (*site.seen, *other.seen)] == [""]
            other.seen.clear()
        site.ways["/token"] = lambda request: request.reply(307, Location=f"{other.origin}/token")
        site.access_tokens.clear()
        with pytest.raises(McpError, match="HTTP 307"):
            whoami()
        site.ways["/mcp"] = lambda request: request.reply(307, Location=other.url)
        with pytest.raises(McpError, match="another origin"):
            whoami()
        assert not other.seen


@pytest.mark.parametrize("fields", [{"oauth": False}, {"headers": {"authorization": "Bearer own"}}])
def test_an_entry_can_do_without_oauth(product, site, fields):
    sign_in()
    define(product, site.url, **fields)
    with pytest.raises(McpError, match="valid token in its `headers`"):
        whoami()
    with pytest.raises(UserError, match="Remove that first"):
        sign_in()


def test_a_demand_is_heard_behind_the_older_transport(site):
    site.ways["/mcp"] = lambda request: request.at_mcp() if request.command == "GET" else request.reply(405)
    with pytest.raises(SignInNeeded):
        whoami()


def test_threads_share_one_renewal(site):
    sign_in()
    site.on_refresh = lambda: time.sleep(0.05)
    with Watched(address()) as one, Watched(address()) as two, ThreadPoolExecutor(8) as pool:
        for turn in range(1, 4):
            site.access_tokens.clear()
            assert len(set(pool.map(lambda client: client.tool("whoami"), [one, two] * 4))) == 1
            assert len(site.spent) == len(set(site.spent)) == turn


def scripted(product, *turns):
    script = product.write("script.json", json.dumps({"version": 1, "turns": turns}))
    return "run", *FULL, "--protocol", "script", "--base-url", str(script), "go"


def test_processes_share_one_renewal(product, site):
    sign_in()
    site.access_tokens.clear()
    site.seen.clear()
    site.on_refresh = lambda: wait_until(lambda: len(site.at("/mcp")) >= 3)  # All hold the stale token.
    arguments = scripted(product, {"calls": [{"name": "mcp__wiki__whoami"}]}, {"text": "Done."})
    for process in [product.start(*arguments) for _ in range(3)]:
        assert b"You are [masked:mcp-token" in b"".join(process.communicate(timeout=60))
    assert len(site.spent) == 1 and store().load().refresh_token in site.refresh_tokens


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_exit_does_not_lose_a_renewal(product, site, number):
    sign_in()
    site.access_tokens.clear()
    go_on = threading.Event()
    site.on_refresh = go_on.wait
    with product.start(*scripted(product, {"text": "Done."})) as process:
        wait_until(lambda: site.spent)
        process.send_signal(number)
        time.sleep(0.8)  # Longer than other requests are waited for.
        go_on.set()
        process.communicate(timeout=60)
    assert store().load().refresh_token in site.refresh_tokens


def test_renewing_early_and_failing_to(site):
    sign_in()
    assert 3500 < store().load().renew_at - time.time() < 3600
    store().save(store().load()._replace(renew_at=1))
    site.ways["/token"] = lambda r: r.reply(503, {"error": f"busy with {r.fields['refresh_token']}"})
    before = whoami()
    site.access_tokens.clear()
    with pytest.raises(McpError, match=r"busy with \*\*\*.*Try again later"):
        whoami()
    site.ways.clear()
    site.seen.clear()
    assert whoami() != before and site.seen[0].place == "/token"
    site.access_tokens.clear()
    site.refresh_tokens.clear()
    for _ in range(2):
        with pytest.raises(SignInNeeded, match="has ended"):
            whoami()
    assert len(site.spent) == 2


def test_a_token_is_not_spent_where_the_next_cannot_be_saved(site):
    sign_in()
    site.access_tokens.clear()
    with files_limited_to(10), pytest.raises(McpError, match="Cannot save"):
        whoami()
    assert not site.spent and "You are" in whoami()


def test_the_frozen_sample_and_files_that_cannot_be_read(product):
    saved = Address("http", url="https://WIKI.example.test/mcp/").kept_in(Home(), "wiki")
    file, sample = Store(Home(), saved), ROOT / "fixtures/mcp-sign-in-1.json"
    assert file.path == str(product.home / "mcp-sign-ins/863ac40e72fe41c36a45afa36a54b6ff.json")
    with file.locked(Cancel()):
        shutil.copy(sample, file.path)
        found = file.load()
        assert all(found) and found.scopes == ("read", "offline_access")
        file.save(found)
    assert Path(file.path).read_text() == sample.read_text()
    for text, said in (('{"version": 2}', "newer"), ("{", "not valid JSON")):
        Path(file.path).write_text(text)
        with pytest.raises(McpError, match=f"{said}.*crystal mcp logout wiki"):
            file.load()
    assert "Signed out" in login.sign_out(saved, Cancel()) and not os.path.exists(file.path)


def test_tokens_are_closed_to_tools_and_masked(product, site, open_agent):
    sign_in()
    agent, path = open_agent(), store().path
    agent.session.services.extensions.settle(Cancel())
    shutil.copytree(os.path.dirname(path), product.workspace / "old/.crystal/mcp-sign-ins")
    for each in (path, f"old/.crystal/mcp-sign-ins/{os.path.basename(path)}"):
        assert "credential path" in agent.fails("read", path=each)
    assert "accessToken" not in agent.succeeds("grep", pattern="access.oken")
    assert "-Secret" not in agent.succeeds("bash", command=f"cat {path}")  # Only a sandbox closes it.
    site.access_tokens.clear()  # The next token is one that the session did not know at its start.
    assert re.fullmatch(r"You are \[masked:mcp-token:\w+\]\.", agent.succeeds("mcp__wiki__whoami"))
    agent.turn(Say("Noted."), text=f"It is {store().load().refresh_token}")
    agent.command(f"/export html {product.workspace}/page.html")
    page = (product.workspace / "page.html").read_text()
    assert "It is [masked:mcp-token" in page and "-Secret" not in page
    site.ways["/mcp"] = lambda request: request.reply(500, {"bad": request.token})
    with pytest.raises(McpError, match=r'"bad": "\*\*\*"'):
        whoami()


def test_undo_keeps_no_copy_of_tokens(product, open_agent):
    files = [product.write(f"old/.crystal/{name}/a.json", "{}") for name in ("mcp-sign-ins", "other")]
    agent = open_agent()
    agent.turn(call("bash", command="rm old/.crystal/*/a.json"), Say("Done."))
    agent.command("/undo")
    assert [each.exists() for each in files] == [False, True]


@needs_sandbox
def test_the_sandbox_refuses_tokens(product, site):
    sign_in()
    shutil.copytree(product.home / "mcp-sign-ins", product.workspace / "old/.crystal/mcp-sign-ins")
    reading = call("bash", command=f"cat {store().path} old/.crystal/*/*.json")
    outcome = product.run(reading, Say("Done."), flags=[*FULL, "--sandbox", "workspace"])
    output = outcome.of("tool_use")[0]["output"]
    assert "Permission denied" in output and "accessToken" not in output


def test_the_command_opens_a_browser_and_needs_no_input(product, site):
    opener = product.extend("bin", {"open": '#!/bin/sh\necho "$1" > "$0.tmp"; mv "$0.tmp" "$0.url"'}) / "open"
    product.env["BROWSER"] = str(opener)
    with product.start("mcp", "login", "WIKI") as process:
        wait_until(opener.with_suffix(".url").exists)
        fetch(agreed(opener.with_suffix(".url").read_text().strip()))
        assert process.communicate(timeout=60)[0].endswith(b"\nSigned in to the MCP server wiki.\n")
    opener.with_suffix(".url").unlink()
    define(product, site.url, project=True)
    site.seen.clear()
    assert "Nothing was sent" in product.command("mcp", "login", "wiki").err and not site.seen
    with LineTerminal(product, "mcp", "login", "wiki", "--no-browser") as terminal:
        terminal.expect("Sign in to it?", "y\n")
        terminal.expect(PASTE, "nonsense\n")
        terminal.expect("not the address")
        terminal.expect(PASTE)
        terminal.send(agreed(re.search(r"http\S+/authorize\S+", terminal.text)[0]) + "\n")
        terminal.expect("Signed in")
        assert terminal.process.wait(60) == 0 and not opener.with_suffix(".url").exists()


def test_in_a_session_the_tools_come_and_go(product, site, server):
    def shown_address():
        terminal.wait_for(PASTE)
        return re.search(r"http\S+?/authorize\S+?scope=read", "".join(terminal.rows))[0]

    with open_screen(product, *FULL) as terminal:
        terminal.wait_for("It needs a sign-in")
        terminal.type("/mcp login wiki", "enter")
        fetch(agreed(shown_address()))
        terminal.wait_for("tools: 2")
        server.script += [call("mcp__wiki__whoami"), Say("Known."), Say("Unknown.")]
        say(terminal, "who?", "Known.")
        say(terminal, "/mcp logout wiki", "Signed out")
        say(terminal, "who?", "Unknown.")
        terminal.type("/mcp login wiki --no-browser", "enter")
        terminal.paste(agreed(shown_address()))
        terminal.type("enter")
        wait_until(lambda: store().load().access_token)
    assert ["mcp__wiki__whoami" in each.tool_names for each in server.requests] == [True, True, False]
