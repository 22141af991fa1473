"""The client that the official MCP conformance suite runs. docs/testing.md has the command.

It writes the server's entry, and from there on the product does the work. Only the person is played here:
they sign in whenever they are told to, open the address with one GET, and take a form's default answers.
"""

import json
import os
import sys
import tempfile
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import httpx

from crystalcode.conversation import Cancel
from crystalcode.engine.config.home import Home
from crystalcode.engine.mcp import elicitation, servers
from crystalcode.engine.mcp.client import Client
from crystalcode.engine.mcp.oauth import login
from crystalcode.engine.mcp.oauth.challenge import SignInNeeded

SECONDS = 20
ONLY_LISTING = ("json-schema-ref-no-deref",)  # Its server has no tools/call.
ARGUMENTS = {"add_numbers": {"a": 2, "b": 3}}


def configured(folder, url, context):
    oauth = {
        "clientId": context.get("client_id"),
        "clientSecret": context.get("client_secret"),
        "clientMetadataUrl": "https://conformance-test.local/client-metadata.json",
    }
    Path(folder, "mcp.json").write_text(json.dumps({"mcpServers": {"suite": {"url": url, "oauth": oauth}}}))
    home = Home(folder)
    return login.address_of(servers.scan(home, None)[0], home, folder)


def visit(url, remark, over):
    httpx.get(url, follow_redirects=True, trust_env=False).raise_for_status()
    over.sleep(SECONDS)


def defaults(questions, cancel):
    return [
        [option.label for option in each.options if option.description == "default"] for each in questions
    ]


def work(address, context):
    cancel, client = Cancel(), Client(address, os.getcwd(), lambda: None, print)
    person = SimpleNamespace(operator=SimpleNamespace(answer=defaults), cancel=cancel)
    try:
        client.connect(SECONDS, cancel)
        names = [tool["name"] for tool in client.listed("tools", SECONDS, cancel, 1000)]
        calls = context.get("toolCalls") or [{"name": n, "arguments": ARGUMENTS.get(n, {})} for n in names]
        for call in calls if os.environ["MCP_CONFORMANCE_SCENARIO"] not in ONLY_LISTING else ():
            print(
                client.request(
                    "tools/call", call, SECONDS, cancel, partial(elicitation.answer, "suite", person)
                )
            )
    finally:
        client.close()


def main():
    context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    with tempfile.TemporaryDirectory() as folder:
        address = configured(folder, sys.argv[-1], context)
        while True:  # No count of its own: it is the product that must stop asking.
            try:
                return work(address, context)
            except SignInNeeded as demand:
                print(demand)
                print(login.sign_in(address, visit, None, Cancel()))


if __name__ == "__main__":
    main()
