"""A server as a child process: a line of JSON for each message.

One thread owns the process and its three pipes, none of which blocks, so a server that does not read
or that floods its stderr holds nobody up. The same thread ends the process, however the end came.
"""

from __future__ import annotations

import os
import selectors
import signal
import subprocess
import threading
import time
from collections import deque
from contextlib import ExitStack, suppress

from crystalcode.base.errors import reason, unexpected
from crystalcode.conversation import Json
from crystalcode.engine.mcp import messages
from crystalcode.engine.mcp.address import Address, McpError
from crystalcode.engine.mcp.messages import Unsent
from crystalcode.engine.mcp.peer import Peer
from crystalcode.engine.mcp.quoting import MAX_QUOTE_CHARACTERS, cleaned, quoted
from crystalcode.engine.shell.processes import Group
from crystalcode.engine.shell.tether import Tether
from crystalcode.providers.errors import ProviderError
from crystalcode.providers.framing import Lines

_PIPE_BYTES = 1 << 16
_TAIL_BYTES = 8192
_TAIL_LINES = 12
_MAX_UNSENT_MESSAGES = 10_000
_EXIT_SECONDS = 0.5  # From the end of its input to the first signal.
_LAST_WORDS_SECONDS = 0.25
_CLOSE_SECONDS = 3


class _Server(Group):
    """Ended like a shell command, but started with pipes of its own."""

    def __init__(self, address: Address) -> None:
        child = subprocess.Popen(
            address.argv,
            bufsize=0,
            cwd=address.folder or None,
            env=address.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        super().__init__(child)
        self.tether = Tether(child.pid)
        assert child.stdin and child.stdout and child.stderr
        self.stdin, self.stdout, self.stderr = child.stdin, child.stdout, child.stderr
        for pipe in (self.stdin, self.stdout, self.stderr):
            os.set_blocking(pipe.fileno(), False)


class Stdio:
    def __init__(self, address: Address, peer: Peer) -> None:
        self._address = address
        self._peer = peer
        self._unsent: deque[tuple[int | None, bytes]] = deque()
        self._sending = memoryview(b"")
        self._sending_number: int | None = None
        self._lines: Lines | None = Lines()  # None within a line that is too long.
        self._tail = b""
        self._closing = False
        self._waker: int | None = None
        self._thread: threading.Thread | None = None
        self._lock = threading.Lock()

    def start(self) -> None:
        with ExitStack() as undo:
            try:
                woken, waker = os.pipe()
                undo.callback(os.close, woken)
                undo.callback(os.close, waker)
                self._server = _Server(self._address)
            except (OSError, ValueError, IndexError) as error:
                raise self._not_started(error) from None
            undo.pop_all()
        os.set_blocking(waker, False)
        self._waker = waker
        self._thread = threading.Thread(target=self._run, args=(woken, waker), name="mcp", daemon=True)
        self._thread.start()

    def send(self, message: Json) -> None:
        line = messages.encode(message) + b"\n"
        with self._lock:
            if len(self._unsent) >= _MAX_UNSENT_MESSAGES:
                raise Unsent("The server has stopped reading its input. Restart it with /mcp reload.")
            self._unsent.append((messages.request_number(message), line))
        self._wake()

    def release(self, number: int, answered: bool) -> None:
        """Drops an unsent call that was given up, or it would run when the server gets round to reading."""
        if not answered:
            with self._lock:
                self._unsent = deque(entry for entry in self._unsent if entry[0] != number)

    def evidence(self) -> str:
        lines = cleaned(self._tail, self._address).splitlines()[-_TAIL_LINES:]
        tail = "\n".join(lines)[-MAX_QUOTE_CHARACTERS:]
        return f" Its stderr ends with:\n{tail}" if tail else ""

    def close(self) -> None:
        self._closing = True
        self._wake()
        if self._thread and self._thread is not threading.current_thread():
            self._thread.join(_CLOSE_SECONDS)

    def _not_started(self, error: Exception) -> McpError:
        if not isinstance(error, OSError):
            return McpError("The command is empty, or it or env holds a NUL or a bad name. Correct it.")
        if error.filename == self._address.folder:
            return McpError(f"Cannot start in {error.filename}: {reason(error)}. Check the folder.")
        program = quoted(self._address.argv[0], self._address)
        return McpError(f"Cannot start {program}: {reason(error)}. Check that it is installed and on PATH.")

    def _wake(self) -> None:
        with self._lock, suppress(BlockingIOError):
            if self._waker is not None:
                os.write(self._waker, b"!")

    def _run(self, woken: int, waker: int) -> None:
        server = self._server
        try:
            self._pump(woken)
        except Exception as error:
            self._peer.end(unexpected(error))
        finally:
            self._end_process()
            with self._lock:
                self._waker = None
                self._unsent.clear()
            os.close(woken)
            os.close(waker)
            server.stdout.close()
            server.stderr.close()

    def _pump(self, woken: int) -> None:
        server = self._server
        with selectors.PollSelector() as selector, ExitStack() as stack:
            for source in (woken, server.stdout, server.stderr):
                selector.register(source, selectors.EVENT_READ)
            # A child of the server may keep the pipes open after it, so its exit is watched apart.
            tick: float | None = 0.5
            with suppress(AttributeError, OSError):
                exit_watch = os.pidfd_open(server.child.pid)
                stack.callback(os.close, exit_watch)
                selector.register(exit_watch, selectors.EVENT_READ)
                tick = None
            is_open = True
            while is_open and server.child.poll() is None:
                try:
                    blocked = self._write()
                except BrokenPipeError:
                    break
                if self._closing:
                    return
                if blocked:
                    selector.register(server.stdin, selectors.EVENT_WRITE)
                for key, _ in selector.select(tick):
                    if key.fd == woken:
                        os.read(woken, _PIPE_BYTES)
                    elif key.fileobj is server.stdout:
                        is_open = self._read_stdout() != b""
                    elif key.fileobj is server.stderr and self._read_stderr() == b"":
                        selector.unregister(server.stderr)
                if blocked:
                    selector.unregister(server.stdin)
        self._report_end()

    def _write(self) -> bool:
        """Writes what is unsent, and says whether something is left that the pipe has no room for."""
        while True:
            if not self._sending:
                with self._lock:
                    if not self._unsent:
                        return False
                    self._sending_number, line = self._unsent.popleft()
                    self._sending = memoryview(line)
            try:
                self._sending = self._sending[os.write(self._server.stdin.fileno(), self._sending) :]
            except BlockingIOError:
                return True

    def _read_stderr(self) -> bytes | None:
        """Keeps and returns the next chunk: None if nothing is there yet, and empty at the end."""
        chunk: bytes | None = self._server.stderr.read(_PIPE_BYTES)
        if chunk:
            self._tail = (self._tail + chunk)[-_TAIL_BYTES:]
        return chunk

    def _read_stdout(self) -> bytes | None:
        chunk: bytes | None = self._server.stdout.read(_PIPE_BYTES)
        if chunk is not None and not self._closing:
            for line in self._split(chunk or b"\n"):  # The last line may lack its end.
                found = messages.decode(line)
                for message in found:
                    self._peer.receive(message)
                if not found and line.strip():
                    self._peer.stray(line)
        return chunk

    def _split(self, chunk: bytes) -> list[bytes]:
        if self._lines:
            try:
                return self._lines.feed(chunk)
            except ProviderError:
                self._peer.fail(None, McpError(messages.TOO_LARGE))  # Whose answer it was is unknown.
        _, ended, rest = chunk.partition(b"\n")
        self._lines = Lines() if ended else None
        return self._split(rest) if ended else []

    def _await_exit(self, seconds: float) -> None:
        """Reads on meanwhile: last words count, and a full pipe would keep the server from leaving."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            exited = self._server.child.poll() is not None
            if not any([self._read_stdout(), self._read_stderr()]):
                if exited:
                    return
                time.sleep(0.002)

    def _report_end(self) -> None:
        self._await_exit(_LAST_WORDS_SECONDS)
        code = self._server.child.poll()
        how = "closed its input or output" if code is None else f"exited with code {code}"
        how = f"was ended by signal {-code}" if code and code < 0 else how
        with self._lock:
            unsent = {number for number, _ in self._unsent} | {
                self._sending_number if self._sending else None
            }
        advice = "If that goes on, check its command and use /mcp reload."
        self._peer.end(f"The server {how}. {advice}{self.evidence()}", unsent)

    def _end_process(self) -> None:
        server = self._server
        self._closing = True
        strays = server.strays()  # Now, since closing its input may end it.
        server.stdin.close()
        self._await_exit(_EXIT_SECONDS)
        server.kill()
        server.tether.cut()
        for stray in strays:
            with suppress(OSError):
                os.kill(stray, signal.SIGKILL)
