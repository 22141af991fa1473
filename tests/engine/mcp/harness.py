"""What the tests of the MCP client share."""

import json
import os
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

from crystalcode.conversation import Cancel
from crystalcode.engine.mcp.address import Address
from crystalcode.engine.mcp.client import Client

OFFICIAL = (sys.executable, str(Path(__file__).with_name("official_server.py")))
ROGUE = (sys.executable, "-S", str(Path(__file__).with_name("rogue_server.py")))
SCRIPTED = Path(__file__).with_name("scripted_server.py")
ROOT = "/some/work space"
PATIENCE = 30


class Watched(Client):
    """Keeps what the client reports."""

    def __init__(self, address: Address):
        self.notes, self.changes = [], threading.Event()
        super().__init__(address, ROOT, self.changes.set, self.notes.append)

    def __enter__(self):
        self.connect(PATIENCE, Cancel())
        return self

    def __exit__(self, *_):
        self.close()

    def ask(self, method, seconds=PATIENCE, cancel=None, elicit=None, **params):
        return self.request(method, params, seconds, cancel or Cancel(), elicit)

    def tool(self, name, arguments=None, **options):
        return self.ask("tools/call", name=name, arguments=arguments or {}, **options)["content"][0]["text"]

    def names(self, kind, most=10_000):
        return [entry["name"] for entry in self.listed(kind, PATIENCE, Cancel(), most)]


def eventually(holds):
    deadline = time.monotonic() + 10
    while not holds() and time.monotonic() < deadline:
        time.sleep(0.01)
    return holds()


@contextmanager
def leaving_nothing():
    """No thread of the client's and no descriptor that was not there before."""

    def held():
        return {thread for thread in threading.enumerate() if thread.name == "mcp"}

    threads, descriptors = held(), len(os.listdir("/dev/fd"))
    yield
    assert held() <= threads
    assert eventually(lambda: len(os.listdir("/dev/fd")) <= descriptors)


def scripted(product, tools=({"name": "t"},), name="s"):
    """The entry of a scripted server with these tools."""
    listed = product.user / f"{name}.json"
    listed.write_text(json.dumps(tools))
    return {"command": sys.executable, "args": ["-S", str(SCRIPTED), str(listed)]}


def served(product, kind):
    """What the scripted servers have recorded of one kind: `start` or `call`."""
    lines = (product.workspace / "events").read_text().splitlines()
    return [line.split()[1] for line in lines if line.startswith(kind)]


def settled(agent):
    agent.session.services.extensions.settle(Cancel())
    return agent
