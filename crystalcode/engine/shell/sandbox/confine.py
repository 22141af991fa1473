"""One session's sandbox: its temporary folder, its rulesets and its guard."""

from __future__ import annotations

import os
import re
import select
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from crystalcode.engine.config.home import Home
from crystalcode.engine.shell.sandbox import kernel, probe, reach, seccomp
from crystalcode.engine.shell.sandbox.guard import FileGuard
from crystalcode.engine.shell.sandbox.landlock import Ruleset
from crystalcode.engine.shell.sandbox.reach import Access, Marks
from crystalcode.engine.workspace.fence import Fence

if TYPE_CHECKING:
    from crystalcode.engine.shell.processes import Process


class _Family:
    """All the processes that come of one command, wherever they have gone."""

    def __init__(self, process: Process, listener: int | None) -> None:
        self._process = process
        self._listener = listener

    def is_alive(self) -> bool:
        if self._listener is None:
            return self._process.group_alive
        poll = select.poll()
        poll.register(self._listener, select.POLLIN)
        return not any(events & select.POLLHUP for _, events in poll.poll(0))

    def __del__(self) -> None:
        if self._listener is not None:
            os.close(self._listener)


class Sandbox:
    def __init__(self, home: Home, environment: Mapping[str, str], note: Callable[[str], None]) -> None:
        self.guard = FileGuard(home, os.get_exec_path(environment), note)
        self.reach = reach.Reach(environment)
        self._environment = environment
        self._temporary = ""
        self._rulesets: dict[tuple[bool, bool], Ruleset] = {}

    def _temporary_folder(self, places: Sequence[str] = ()) -> str:
        """The private TMPDIR, or empty if none can be made. `places` are tried after the usual ones."""
        if os.path.isdir(self._temporary):
            return self._temporary
        self._temporary = ""
        usual = self._environment.get("TMPDIR", ""), "/tmp", "/var/tmp"
        for place in filter(os.path.isabs, (*usual, *places)):
            with suppress(OSError):
                made = os.path.join(os.path.realpath(place), f"crystal-{os.urandom(6).hex()}")
                os.mkdir(made, 0o700)
                self._temporary = made
                break
        return self._temporary

    def marks(self, fence: Fence, writes: bool, uses_git: bool = False) -> Marks:
        with self.guard.lock:
            survey = self.guard.survey
            survey.update(reach.folders(fence))
            if writes:
                return self.reach.writing(
                    fence, self._temporary_folder([fence.workspace]), sorted(survey.secrets)
                )
            return self.reach.reading(fence, self._temporary_folder(), sorted(survey.secrets), uses_git)

    def _ruleset(self, fence: Fence, writes: bool, uses_git: bool) -> int:
        key, marks = (writes, uses_git), self.marks(fence, writes, uses_git)
        kept = self._rulesets.get(key)
        if kept is None or kept.marks != marks or not kept.current:
            self._rulesets[key] = Ruleset(marks, probe.support().abi)
            if kept:
                kept.close()
        return self._rulesets[key].descriptor

    def start(
        self, fence: Fence, command: str, writes: bool, spawn: Callable[[dict[str, str]], Process]
    ) -> Process:
        """`spawn` gets further variables, and runs confined. Raises OSError."""

        def confined() -> tuple[Process, int | None]:
            own_ids = os.getpid(), threading.get_native_id()
            program = seccomp.program(os.uname().machine, probe.support().abi, writes, own_ids)
            listener = kernel.restrict(ruleset, program, watched=writes)
            try:
                return spawn(variables), listener
            except BaseException:
                if listener is not None:
                    os.close(listener)
                raise

        with self.guard.lock:
            ruleset = self._ruleset(fence, writes, not writes and bool(re.search(r"\bgit\b", command)))
            variables = dict.fromkeys(("TMPDIR", "TMP", "TEMP") * bool(self._temporary), self._temporary)
            if not writes:
                variables["GIT_OPTIONAL_LOCKS"] = "0"
                return kernel.on_own_thread(confined)[0]
            self.guard.arm([path for path, may in reach.folders(fence).items() if may == Access.WRITE])
            process, listener = kernel.on_own_thread(confined)
            self.guard.follow(_Family(process, listener).is_alive)
            return process

    def close(self) -> None:
        with self.guard.lock:
            self.guard.close()
            while self._rulesets:
                self._rulesets.popitem()[1].close()
            if self._temporary:
                _remove(self._temporary)


def _remove(folder: str) -> None:
    with suppress(OSError):  # It is nearly always empty.
        os.rmdir(folder)
        return
    import shutil

    shutil.rmtree(folder, ignore_errors=True)
    if os.path.lexists(folder):  # Some tools leave folders that nobody may write in.
        for parent, names, _ in os.walk(folder):
            for path in (os.path.join(parent, name) for name in names):
                with suppress(OSError):
                    if not os.path.islink(path):
                        os.chmod(path, 0o700)
        shutil.rmtree(folder, ignore_errors=True)
