"""Against the official package's server, over every transport and in both families of revisions."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from crystalcode.conversation import Cancel, Cancelled
from crystalcode.engine.mcp.address import Address, McpError
from tests.engine.mcp.harness import OFFICIAL, Watched, eventually, leaving_nothing

pytest.importorskip("mcp_types")
FORMS = ["stdio", "http", "sse", "stdio stateless", "http stateless"]
SERVED = ["http", "sse", "http stateless", "http resumable", "http json"]


@pytest.fixture(scope="module")
def urls():
    with ExitStack() as stack:
        servers = {}
        for form in SERVED:
            process = subprocess.Popen([*OFFICIAL, *form.split()], stdout=subprocess.PIPE, text=True)
            servers[form] = stack.enter_context(process)
            stack.callback(process.kill)
        yield {form: process.stdout.readline().strip() for form, process in servers.items()}


@pytest.fixture(scope="module", params=FORMS)
def client(request, urls):
    kind, *options = request.param.split()
    with Watched(Address(kind, (*OFFICIAL, kind, *options), url=urls.get(request.param, ""))) as connected:
        assert connected.revision == ("2026-07-28" if options else "2025-11-25")
        yield connected
        assert connected.alive
    assert not connected.alive
    assert not connected.notes


def test_lists_are_followed_through_their_pages(client):
    tools = client.names("tools")
    assert (tools[0], tools[13]) == ("echo", "crash")
    assert client.names("tools", most=5) == tools[:5]
    assert client.names("prompts") == ["review", "hello"]
    assert client.names("resources") == ["greeting", "pixel"]


def test_tools_prompts_and_resources(client):
    text = "naïve\n\u2028 😀" * 20_000
    assert client.tool("echo", {"text": text}) == text
    assert client.ask("tools/call", name="fail")["isError"]
    prompt = client.ask("prompts/get", name="review", arguments={"topic": "this"})
    assert prompt["messages"][0]["content"]["text"] == "Review this in a plain tone."
    assert client.ask("resources/read", uri="note://greeting")["contents"][0]["text"].startswith("Hello")
    with pytest.raises(McpError, match="refused tools/call: No tool is called né"):
        client.tool("né")


@pytest.mark.parametrize("region", ["north", " Zürich\n", "=?base64?aGk=?="])
def test_arguments_that_travel_in_headers_too(client, region):
    client.names("tools")
    assert client.tool("route", {"region": region}) == region


def test_requests_side_by_side(client):
    with ThreadPoolExecutor(12) as pool:
        said = pool.map(lambda number: client.tool("echo", {"text": str(number)}), range(24))
        assert list(said) == [str(number) for number in range(24)]


def test_roots_ping_and_no_sampling(client):
    assert client.tool("roots") == "file:///some/work%20space"
    if client.revision == "2026-07-28":
        with pytest.raises(McpError, match="sampling"):
            client.tool("sample")
    else:
        assert client.tool("sample") == "-32601"


def test_a_form_is_filled_in(client):
    def fill(params):
        return {"action": "accept", "content": {"name": params["message"]}}

    outcome = json.loads(client.tool("ask", {"message": "Ada"}, elicit=fill))
    assert outcome == {"action": "accept", "content": {"name": "Ada"}}
    assert json.loads(client.tool("ask")) == {"action": "cancel"}


def test_the_server_sees_a_cancel(client):
    cancel = Cancel()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(client.tool, "wait", {"label": "a"}, seconds=None, cancel=cancel)
        started = eventually(lambda: client.tool("wait_state", {"label": "a"}) == "waiting")
        cancel.set()
        assert started
        assert isinstance(waiting.exception(5), Cancelled)
    assert eventually(lambda: client.tool("wait_state", {"label": "a"}) == "cancelled")


def test_a_changed_list_is_announced(client):
    client.changes.clear()
    client.tool("grow")
    assert client.changes.wait(10)
    assert client.names("tools")[-1] == "grown"


def test_the_clock_stops_for_a_person_in_the_stateless_revision(urls):
    with Watched(Address("http", url=urls["http stateless"])) as client:
        assert "decline" in client.tool(
            "ask", seconds=1, elicit=lambda _: time.sleep(1.1) or {"action": "decline"}
        )


def test_a_question_goes_to_the_request_whose_stream_brought_it(urls):
    def ask(name):
        answer = {"action": "accept", "content": {"name": name}}
        return json.loads(client.tool("ask", elicit=lambda _: answer))["content"]["name"]

    with Watched(Address("http", url=urls["http"])) as client, ThreadPoolExecutor(6) as pool:
        assert list(pool.map(ask, "abcdef")) == list("abcdef")


def test_answers_as_documents_and_a_redirect_on_the_way(urls):
    with Watched(Address("http", url=urls["http json"] + "/")) as client:
        assert client.tool("add", {"a": 1, "b": 2}) == "3"


def test_a_stream_that_the_server_ends_is_resumed(urls):
    with Watched(Address("http", url=urls["http resumable"])) as client:
        assert client.tool("hang_up") == "resumed"


@pytest.mark.parametrize("form", ["http", "sse", "http stateless"])
def test_any_remote_form_is_found_and_closed_without_remains(urls, form):
    with leaving_nothing(), Watched(Address("http", url=urls[form])) as client:
        assert client.tool("echo", {"text": "hi"}) == "hi"


def test_a_local_server_costs_no_httpx():
    code = "import sys, crystalcode.engine.mcp.client, crystalcode.engine.mcp.stdio; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "crystalcode.engine.mcp.stdio" in loaded
    assert not {"httpx", "asyncio"} & set(loaded)
