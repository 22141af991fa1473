"""The real command, in a home and a workspace of its own."""

import json
import os
import resource
import shutil
import signal
import struct
import subprocess
import sys
import textwrap
import time
import zlib
from contextlib import contextmanager
from pathlib import Path

from tests.support.dialects import PROTOCOLS

ROOT = Path(__file__).parents[2]
CRYSTAL = os.environ.get("CRYSTAL_TEST_COMMAND") or str(Path(sys.executable).with_name("crystal"))
KEY = "test-key-0123456789"


def png(width=1, height=1, padding=0):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
    rows = chunk(b"IDAT", zlib.compress(bytes((width + 1) * height)))
    return b"\x89PNG\r\n\x1a\n" + header + rows + chunk(b"paDd", bytes(padding)) + chunk(b"IEND", b"")


PNG = png()


def wait_until(condition, seconds=15):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
    return value


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


@contextmanager
def files_limited_to(size):
    """The kernel then fails a write part-way, as on a full disk."""
    handler, limits = signal.signal(signal.SIGXFSZ, signal.SIG_IGN), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


class Product:
    """Every protocol is a provider named my-<protocol>, with the model m, on the given server."""

    def __init__(self, top, server, dead_port):
        self.server = server
        self.user = top / "user"
        self.home = self.user / ".crystal"
        self.workspace = top / "work"
        self.home.mkdir(parents=True)
        self.workspace.mkdir()
        dead = f"127.0.0.1:{dead_port}"
        self.env = {
            "HOME": str(self.user),
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            # Whatever a test gets wrong, it cannot reach a real provider or a default port.
            "HTTPS_PROXY": dead,
            "OLLAMA_HOST": dead,
            "LLAMACPP_HOST": dead,
        }
        self.define_model()
        self.configure()
        self.save("trusted.json", {"directories": [str(self.workspace)]})

    def save(self, name, value):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(value if isinstance(value, str) else json.dumps(value, indent=2))

    def extend(self, folder, files, project=False):
        """Writes an extension such as tools/lint. A file that starts with #! can be run."""
        top = (self.workspace / ".crystal" if project else self.home) / folder
        for name, content in files.items():
            text = (
                textwrap.dedent(content).lstrip("\n")
                if isinstance(content, str)
                else json.dumps(content, indent=2)
            )
            (top / name).parent.mkdir(parents=True, exist_ok=True)
            (top / name).write_text(text)
            (top / name).chmod(0o755 if text.startswith("#!") else 0o644)
        return top

    def add_example(self, folder):
        """One of docs/examples, such as plugins/audit."""
        return shutil.copytree(ROOT / "docs/examples" / folder, self.home / folder)

    def load(self, name):
        return json.loads((self.home / name).read_text())

    def define_model(self, **fields):
        models = {"m": {"contextWindow": 200_000, **fields}}
        endpoints = {p: {"protocol": p, "baseUri": self.server.url(p), "apiKey": KEY} for p in PROTOCOLS}
        self.save("providers.json", {f"my-{p}": {**e, "models": models} for p, e in endpoints.items()})

    def reach_here(self, provider, protocol, **fields):
        """Points a built-in provider at the server."""
        endpoint = {"protocol": protocol, "baseUri": self.server.url(protocol), "apiKey": KEY, **fields}
        self.save("providers.json", {provider: endpoint})

    def add_tools(self, **schemas):
        """A tool set whose tools answer with the arguments that they got."""
        for name, schema in schemas.items():
            tool = {"runner": "exec", "command": ["cat"], "description": "d", "schema": schema}
            self.extend(f"tools/{name}", {"tools.json": tool})

    def configure(self, **fields):
        quick = {"initialDelaySeconds": 0, "maximumRetries": 2}
        self.save("config.json", {"provider": "my-openai", "model": "m", "retry": quick, **fields})

    def write(self, name, content):
        path = self.workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def start(self, *arguments, **options):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([CRYSTAL, *arguments], env=self.env, cwd=self.workspace, **streams | options)

    def command(self, *arguments, stdin=b"", **options):
        with self.start(*arguments, stdin=subprocess.PIPE, **options) as process:
            try:
                out, err = process.communicate(stdin if isinstance(stdin, bytes) else stdin.encode(), 60)
            finally:
                process.kill()
        assert b"Traceback" not in err and b"Internal error" not in out + err, (out, err)
        return Outcome(process.returncode, out.decode(), err.decode())

    def run(self, *script, flags=(), task="do it"):
        """`crystal run` in JSON format, against the given replies."""
        self.server.script[:] = script
        return self.command("run", "--format", "json", *flags, task)


class Outcome:
    def __init__(self, code, out, err):
        self.code, self.out, self.err = code, out, err

    def __repr__(self):
        return f"exit {self.code}\n{self.out}\n{self.err}"

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]

    def of(self, kind):
        return [record for record in self.records if record["type"] == kind]

    @property
    def session(self):
        return self.records[-1]["sessionID"]
