"""The real command with little memory, and ways to give it large inputs."""

import json
import os
import subprocess
import sys

from tests.support.dialects import Say
from tests.support.product import CRYSTAL
from tests.support.screen import open_screen

MEMORY_MIB = 512
PATIENCE_SECONDS = 300 if os.environ.get("CRYSTAL_TEST_SLOW") else 50
FAR_BYTES = 8 << 30
_SERVER = """
import json, sys
results = json.load(open(sys.argv[1]))
for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        result = results.get(request["method"])
        said = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **said}), flush=True)
"""


def sparse(path, size, start=b"text\n" * 2000):
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "wb") as file:
        file.write(start)
        file.truncate(size)
    return path


def empty_files(folder, count):
    """Named f0, f1 and so on. Most are hard links, which are far quicker to make."""
    for number in range(count):
        if number % 1000:
            os.link(f"{folder}/f{number - 1}", f"{folder}/f{number}")
        else:
            (folder / f"f{number}").touch()


def padded(path, size, text, filler=b" "):
    """A file that is sound in all but its size, unless that is too large to write."""
    return sparse(path, size, text.encode().ljust(min(size, 513 << 20) if size < FAR_BYTES else 9000, filler))


class Capped:
    """A run gives all that the user saw, and then the last request to the model."""

    def __init__(self, product, limit=None):
        self.limit = limit
        self.product, self.server = product, product.server
        self.home, self.workspace = product.home, product.workspace
        self.memory_mib = MEMORY_MIB
        self.patience_seconds = PATIENCE_SECONDS
        product.configure(retry={"maximumRetries": 0})
        product.define_model(contextWindow=4_000_000)

    def _argv(self, *words):
        return ["sh", "-c", f'ulimit -d {self.memory_mib << 10} && exec "$@"', "sh", CRYSTAL, *words]

    def command(self, *words, stdin="/dev/null"):
        with open(stdin, "rb") as given:
            done = subprocess.run(
                self._argv(*words),
                stdin=given,
                capture_output=True,
                env=self.product.env,
                cwd=self.workspace,
                timeout=self.patience_seconds,
            )
        seen = (done.stderr + done.stdout).decode()
        for sign in ("Traceback", "Internal error", "MemoryError", "RecursionError"):
            assert sign not in seen, seen[seen.find(sign) :][:1500]
        assert done.returncode >= 0, seen[-1500:]
        return seen + "".join(request.text for request in self.server.requests[-1:])

    def run(self, *script, flags=()):
        self.server.script[:] = [*script, Say("Finished.")]
        return self.command("run", "--format", "json", "--approval", "full", *flags, "do it")

    def calls(self, *calls, flags=()):
        """What the model is told of the last. The turn must go on to its end."""
        seen = self.run(*(Say(calls=[each], step=1 << 20) for each in calls), flags=flags)
        assert "Finished." in seen, seen[-1500:]
        return self.server.requests[-1].results[-1]

    def call(self, name, /, **arguments):
        return self.calls((name, arguments))

    def screen(self, **options):
        return open_screen(self.product, command=self._argv(), **options)

    def serve(self, results):
        """An MCP server named s, with a fixed result for each method."""
        greeting = {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}, "resources": {}},
            "serverInfo": {"name": "s", "version": "1"},
        }
        self.product.save(
            "results", json.dumps({"initialize": greeting, "tools/list": {"tools": []}, **results})
        )
        self.add_server(sys.executable, "-c", _SERVER, str(self.home / "results"))

    def add_server(self, command, *words, name="s"):
        self.product.save("mcp.json", {"mcpServers": {name: {"command": command, "args": words}}})

    def program(self, *command, **fields):
        """The result of an exec tool."""
        tool = {"runner": "exec", "command": command, "description": "d", "schema": {"type": "object"}}
        self.product.extend("tools/own", {"tools.json": tool | fields})
        return self.call("own")
