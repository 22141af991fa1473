"""One session's sandbox: its helper, its temporary folder, its rulesets and its guard."""

from __future__ import annotations

import errno
import os
import re
import select
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from crystalcode.base.temporary_folder import TemporaryFolder
from crystalcode.engine.config.home import Home
from crystalcode.engine.contract.risk import Assessment, Risk
from crystalcode.engine.shell.child import Child, Program
from crystalcode.engine.shell.processes import Group, Process
from crystalcode.engine.shell.sandbox import git, probe, reach, seccomp
from crystalcode.engine.shell.sandbox.confined_start import start_confined
from crystalcode.engine.shell.sandbox.guard import FileGuard
from crystalcode.engine.shell.sandbox.landlock import Ruleset
from crystalcode.engine.shell.sandbox.marks import Access, Marks
from crystalcode.engine.workspace.fence import Fence, inside

if TYPE_CHECKING:
    from crystalcode.engine.shell.sandbox.forwarding import Forwarder
    from crystalcode.engine.shell.sandbox.helper_client import Helper
    from crystalcode.engine.shell.sandbox.refusals import Refusal

_PASSING = (errno.EAGAIN, errno.ENOMEM, errno.EMFILE, errno.ENFILE)


class _Family:
    """All the processes that come of one command, wherever they have gone."""

    def __init__(self, child: Child, listener: int | None) -> None:
        self._group = Group(child)
        self._listener = listener

    def is_alive(self) -> bool:
        if self._listener is None:
            return self._group.group_alive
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
        self.no_namespaces = ""  # Why there are none, once the helper has been tried.
        self.told: set[str] = set()  # The refusals that the user has heard of.
        self._environment = environment
        self._has_given_up = False
        self._temporary: TemporaryFolder | None = None
        self._rulesets: dict[tuple[bool, bool], Ruleset] = {}
        self._helpers: dict[tuple[bool, bool], Helper] = {}
        self._helpers_lock = threading.Lock()

    def helper(self, fence: Fence, network: bool) -> Helper | None:
        """The helper for `workspace` commands, started if need be. None where there are no namespaces."""
        from crystalcode.engine.shell.sandbox import helper_client, namespaces

        # Shared memory of its own would hide a folder there that commands are meant to use.
        wanted = (*reach.folders(fence), self._temporary_folder([fence.workspace]))
        key = not network, not any(inside(path, namespaces.SHARED_MEMORY) for path in wanted)
        with self._helpers_lock:
            if key in self._helpers and not self._helpers[key].is_alive:
                self._helpers.pop(key).close()
            if key not in self._helpers and not self._has_given_up:
                try:
                    self._helpers[key] = helper_client.Helper(probe.support().abi, *key, self._environment)
                except OSError as error:
                    self.no_namespaces = helper_client.why_not(error)
                    self._has_given_up = error.errno not in _PASSING and not isinstance(error, TimeoutError)
                else:
                    self.no_namespaces = ""
            return self._helpers.get(key)

    def _temporary_folder(self, places: Sequence[str] = ()) -> str:
        """The private TMPDIR, or empty if none can be made. `places` are tried after the usual ones."""
        with self.guard.lock:
            if self._temporary:
                if os.path.isdir(self._temporary.path):
                    return self._temporary.path
                self._temporary.close()
            self._temporary = None
            usual = self._environment.get("TMPDIR", ""), "/tmp", "/var/tmp"
            for place in filter(os.path.isabs, (*usual, *places)):
                with suppress(OSError):
                    (made := TemporaryFolder(place)).make()
                    self._temporary = made
                    return made.path
            return ""

    def marks(self, fence: Fence, writes: bool, command: str = "") -> Marks:
        with self.guard.lock:
            survey = self.guard.survey
            survey.update(reach.folders(fence))
            secrets = sorted(survey.secrets)
            if writes:
                temporary = self._temporary_folder([fence.workspace])
                return self.reach.writing(fence, temporary, secrets, self.reach.repository(fence, command))
            return self.reach.reading(fence, self._temporary_folder(), secrets, _names_git(command))

    def _ruleset(self, key: tuple[bool, bool], marks: Marks, places: Sequence[int]) -> int:
        kept = self._rulesets.get(key)
        if kept is None or kept.marks != marks or kept.places is not places or not kept.current:
            self._rulesets[key] = Ruleset(marks, probe.support().abi, places)
            if kept:
                kept.close()
        return self._rulesets[key].descriptor

    def start(
        self, fence: Fence, program: Program, writes: bool, network: bool, has_terminal: bool
    ) -> Process:
        """Starts a program whose last argument is a shell line. Raises OSError."""

        def start(program: Program, streams: Sequence[int]) -> Child:
            started: tuple[Child, int | None] = (
                helper.start(program, streams, ruleset, allowed)
                if helper
                else start_confined(program, streams, ruleset, allowed, [os.getpid()])
            )
            if writes:
                self.guard.follow(_Family(*started).is_alive)
            return started[0]

        helper = self.helper(fence, network) if writes else None
        allowed = seccomp.Allowed(probe.support().abi, writes, network or bool(helper), bool(helper))
        command = program.argv[-1]
        repository = self.reach.repository(fence, command) if writes else None
        if repository and git.lodgers(repository):
            with suppress(OSError):  # A commit needs it, and cannot make it beside them.
                os.mkdir(f"{repository.common}/logs")
        with self.guard.lock:
            key = writes, not writes and _names_git(command)
            ruleset = self._ruleset(key, self.marks(fence, writes, command), helper.places if helper else ())
            variables = (
                dict.fromkeys(("TMPDIR", "TMP", "TEMP"), self._temporary.path) if self._temporary else {}
            )
            if writes:
                roots = [path for path, may in reach.folders(fence).items() if may == Access.WRITE]
                self.guard.arm(roots, repository)
            else:
                variables["GIT_OPTIONAL_LOCKS"] = "0"
            terminal = (helper.new_terminal if helper else os.openpty) if has_terminal else None
            return Process(
                program._replace(environment=program.environment | variables), start, terminal=terminal
            )

    def refusal(self, fence: Fence, ran: Assessment, output: str, failed: bool) -> Refusal | None:
        """What the sandbox refused a command, as far as its output tells."""
        if not (failed or re.search(r"[|;\n]", ran.fingerprint)):  # Those can hide a failure.
            return None
        from crystalcode.engine.shell.sandbox import refusals

        if ran.risk == Risk.READ:  # It may only be showing a log.
            output = refusals.said_by_readers(output)
        if not refusals.may_be_in(output):
            return None
        writes = ran.sandbox == "workspace"
        missing = self.no_namespaces if writes else "the level is read-only"
        walls = refusals.Walls(self.marks(fence, writes, ran.fingerprint), ran.network, missing)
        found = refusals.find(output, fence, walls)
        return found if failed or (found and found.is_sure) else None

    def forwarder(self, fence: Fence, port: int) -> Forwarder | None:
        """Opens a port of the user's loopback to the commands' own, if they have one. Raises OSError."""
        from crystalcode.engine.shell.sandbox.forwarding import Forwarder

        helper = self.helper(fence, network=False)
        return Forwarder(port, helper.new_socket) if helper else None

    def close(self, has_released: bool = False) -> None:
        """Ends the helpers and frees the rest. With `has_released`, some commands outlive the session."""
        with self._helpers_lock:
            while self._helpers:
                self._helpers.popitem()[1].close(has_released)
        with self.guard.lock:
            self.guard.close()
            while self._rulesets:
                self._rulesets.popitem()[1].close()
            if self._temporary:
                self._temporary.close(keep=has_released)


def _names_git(command: str) -> bool:
    return bool(re.search(r"\bgit\b", command))
