"""One program with a home, a Git workspace and a scripted server of its own."""

from __future__ import annotations

import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

from bench.peers import processes, wire
from bench.peers.console import PATIENCE_SECONDS, Console, Failed
from bench.peers.programs import Program
from tests.support.dialects import Say
from tests.support.product import Product
from tests.support.server import Raw, Received

_COMPLAINT_CHARACTERS = 600


class Entrant:
    def __init__(self, program: Program, executable: str, product: Product) -> None:
        self.program = program
        self.requests: list[Received] = []
        self.answered: list[float] = []  # When each reply began.
        self.replied = threading.Event()
        self._executable = executable
        self._workspace = product.workspace
        self._setup = program.set_up(product)
        self._replies: list[Say] = []
        self._thinking_seconds = 0.0
        scratch = product.user.with_name("scratch")
        scratch.mkdir()
        self._variables = {name: product.env[name] for name in ("HOME", "PATH", "LANG")}
        if authority := product.env.get("SSL_CERT_FILE"):
            self._variables |= dict.fromkeys(("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"), authority)
        self._variables |= {"TERM": "xterm-256color", "TMPDIR": str(scratch), **self._setup.variables}
        for name, text in self._setup.files.items():
            (product.user / name).parent.mkdir(parents=True, exist_ok=True)
            (product.user / name).write_text(text)
        subprocess.run(["git", "init", "--quiet"], cwd=self._workspace, env=self._variables, check=True)
        product.server.otherwise = self._answer

    def moved_to(self, product: Product) -> Entrant:
        return Entrant(self.program, self._executable, product)

    def expect(self, *replies: Say, thinking_seconds: float = 0) -> None:
        """`requests` will hold those that got these replies, and `replied` is set once all are sent."""
        self._replies, self._thinking_seconds = list(replies), thinking_seconds
        self.answered.clear()
        self.requests.clear()
        self.replied.clear()

    def run(self, task: str) -> tuple[str, float]:
        return self.command(*self._setup.always, *self._setup.unattended, task)

    def command(self, *arguments: str) -> tuple[str, float]:
        """What it printed, and the seconds until it exited."""
        # A pipe could be held open by a daemon, and `wait` with a timeout polls in steps of up to 50 ms.
        with tempfile.TemporaryFile() as output:
            began = time.monotonic()
            process = self._starter(*arguments)(stdin=subprocess.DEVNULL, stdout=output, stderr=output)
            watchdog = threading.Timer(PATIENCE_SECONDS, process.kill)
            watchdog.start()
            try:
                code = process.wait()
                seconds = time.monotonic() - began
            finally:
                watchdog.cancel()
                processes.end_descendants()
            output.seek(0)
            text = output.read().decode(errors="replace")
        if code:
            raise Failed(f"it exited with {code} after {seconds:.0f} s:\n{text[-_COMPLAINT_CHARACTERS:]}")
        return text, seconds

    @contextmanager
    def console(self) -> Iterator[Console]:
        try:
            with closing(Console(self._starter(*self._setup.always))) as console:
                yield console
        finally:
            processes.end_descendants()

    def _starter(self, *arguments: str) -> Callable[..., subprocess.Popen[bytes]]:
        def start(**options: Any) -> subprocess.Popen[bytes]:
            command = [self._executable, *arguments]
            return subprocess.Popen(command, env=self._variables, cwd=self._workspace, **options)

        return start

    def _answer(self, request: Received) -> Raw:
        # Some ask for a title on the side, without offering their tools.
        is_aside = self.program.shell and not request.body.get("tools")
        if is_aside or not self._replies:
            chunks = wire.STREAMS[request.protocol](Say("Aside"))
        else:
            self.requests.append(request)
            time.sleep(self._thinking_seconds)
            self.answered.append(time.perf_counter())
            chunks = self._paced(request.protocol, self._replies.pop(0))
        return Raw(chunks, headers={"Content-Type": "text/event-stream"})

    def _paced(self, protocol: str, reply: Say) -> Iterator[bytes]:
        began = time.monotonic()
        for number, chunk in enumerate(wire.STREAMS[protocol](reply)):
            if reply.pause:  # By the clock, so that the stream lasts as long for everyone.
                time.sleep(max(0, began + number * reply.pause - time.monotonic()))
            yield chunk
        if not self._replies:
            self.replied.set()
