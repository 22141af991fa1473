"""A command that runs beside the turn, with its newest output."""

from __future__ import annotations

import codecs
import threading
from typing import TYPE_CHECKING

from crystalcode.conversation import Cancel
from crystalcode.engine.contract.risk import Assessment
from crystalcode.engine.shell.processes import Process
from crystalcode.engine.workspace.secrets.masking import MARGIN_BYTES, Masker

if TYPE_CHECKING:
    from crystalcode.engine.shell.sandbox.forwarding import Forwarder

MAX_LOG_BYTES = 1024 * 1024
_TAIL_BYTES = 8192
_CHARACTER_BYTES = 4  # A read takes at least the longest character, so that it always moves on.


class Task:
    """Keeps the newest output. Offsets count bytes from the start of the command."""

    def __init__(
        self, assessment: Assessment, process: Process, seconds: float | None, port: Forwarder | None = None
    ) -> None:
        self.assessment = assessment
        self.process = process
        self.state = "running"
        self._port = port
        self._log = bytearray()
        self._dropped = 0
        self._lock = threading.Lock()
        self._cancel = Cancel()
        self._thread = threading.Thread(target=self._run, args=(seconds,), daemon=True)
        self._thread.start()
        if port:
            port.serve(lambda: process.group_alive)

    def _run(self, seconds: float | None) -> None:
        self.state = self.process.run(self._add, seconds, self._cancel)

    def _add(self, chunk: bytes) -> None:
        with self._lock:
            self._log += chunk
            excess = max(0, len(self._log) - MAX_LOG_BYTES)
            del self._log[:excess]
            self._dropped += excess

    def stop(self) -> None:
        self._cancel.set()
        self._thread.join()
        self.process.kill()  # The shell may have ended and left children.
        if self._port:
            self._port.close()

    def status(self) -> str:
        code = [] if self.state == "running" else [f"exit_code: {self.process.exit_code}"]
        with self._lock:
            offsets = [f"first_offset: {self._dropped}", f"end_offset: {self._dropped + len(self._log)}"]
        return "\n".join([f"state: {self.state}", *code, *offsets])

    def tail(self, masker: Masker) -> str:
        with self._lock:
            kept = bytes(self._log[-_TAIL_BYTES - MARGIN_BYTES :])
        return masker.masked_bytes(kept[:-_TAIL_BYTES], kept[-_TAIL_BYTES:], b"")

    def logs(self, offset: int, limit: int, masker: Masker) -> str:
        finished = self.state != "running"
        with self._lock:
            end = self._dropped + len(self._log)
            start = min(max(offset, self._dropped), end)
            at = start - self._dropped
            data = bytes(self._log[at : at + max(limit, _CHARACTER_BYTES)])
            before = bytes(self._log[max(0, at - MARGIN_BYTES) : at])
            after = bytes(self._log[at + len(data) : at + len(data) + MARGIN_BYTES])
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        decoder.decode(data, finished and start + len(data) == end)
        following = start + len(data) - len(decoder.getstate()[0])  # Half a character waits for its rest.
        text = masker.masked_bytes(before, data[: following - start], after)
        lost = f"[{start - offset:,} earlier bytes are no longer kept]\n" if start > offset else ""
        gap = "\n" if text and not text.endswith("\n") else ""
        return f"{lost}{text}{gap}next_offset: {following}"
