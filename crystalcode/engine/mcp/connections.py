"""A session's MCP servers, which connect side by side while the operator types."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Container, Sequence
from queue import SimpleQueue
from typing import Literal, TypeVar

from crystalcode.base import threads
from crystalcode.base.errors import UserError, explained
from crystalcode.base.record import Record
from crystalcode.conversation import Cancel, Cancelled, Json
from crystalcode.engine.contract.commands import Command
from crystalcode.engine.contract.events import Loading, StatusChanged
from crystalcode.engine.library.manifests import ManifestEntry
from crystalcode.engine.mcp import lookup, server_prompts, server_tools, servers, variables
from crystalcode.engine.mcp.address import McpError
from crystalcode.engine.mcp.client import Client
from crystalcode.engine.mcp.messages import Unsent
from crystalcode.engine.mcp.peer import CLOSED, Elicit
from crystalcode.engine.tool import AgentView, Tool

CONNECT_SECONDS = LIST_SECONDS = 30
MAX_ENTRIES = 1000
MAX_RESTARTS = 3
_RESTARTS_COUNT_SECONDS = 600  # A server that leaves whenever it is idle is not thereby used up.
_RELIST_SECONDS = 0.2
_MAX_NOTES = 200
T = TypeVar("T")
Digest = Callable[[ManifestEntry], str]  # Of the code that the operator had to agree to, if any.


class Listings(Record):
    tools: tuple[Json, ...] = ()
    prompts: tuple[Json, ...] = ()


class Connection:
    """One server, whose lists a thread fetches at the start and whenever it says that they changed."""

    def __init__(self, agent: AgentView, entry: ManifestEntry, digest: Digest) -> None:
        """Begins to connect. Raises UserError for a faulty entry."""
        self.entry = entry
        self.who = f"MCP server '{entry.name}'"
        self.server = servers.read(entry.manifest)
        self.offer: Listings | None = None
        self.problem = ""
        self._agent = agent
        self._said: set[str] = set()
        self._closing = Cancel()
        self._lock = threading.Lock()
        self._stale = self.is_busy = False
        self._waiters: list[SimpleQueue[None]] = []
        self._workspace = agent.fence.workspace
        address = variables.address_of(entry, agent.shell.environment, self._workspace)
        self.address = address.kept_in(agent.settings.home, entry.name)
        self._digest, self._agreed = digest, digest(entry)
        self._restarts: deque[float] = deque(maxlen=MAX_RESTARTS)
        self._restarting = threading.Lock()
        self.client = self._new_client()
        for remark in servers.remarks(entry.manifest):
            self.note(remark)
        self._changed()

    def _new_client(self) -> Client:
        return Client(self.address, self._workspace, self._changed, self.note)

    def use(self, work: Callable[[Client], T], cancel: Cancel) -> T:
        """Does one request, first starting the server again if it has died. None is delivered twice."""
        client = self._living(cancel)
        try:
            return work(client)
        except Unsent:
            if client.alive:
                raise
        return work(self._living(cancel))  # It had died unnoticed.

    def request(self, method: str, params: Json, cancel: Cancel, elicit: Elicit | None = None) -> Json:
        """Sends a request, which has the time that the server's entry gives."""
        return self.use(lambda c: c.request(method, params, self.server.seconds, cancel, elicit), cancel)

    def _living(self, cancel: Cancel) -> Client:
        while not self._restarting.acquire(timeout=0.02):
            cancel.check()
        try:
            if not self.client.alive:
                self._restart(cancel)
            return self.client
        finally:
            self._restarting.release()

    def _restart(self, cancel: Cancel) -> None:
        """Raises Unsent or Cancelled."""
        now = time.monotonic()
        if len(self._restarts) == MAX_RESTARTS and now - self._restarts[0] < _RESTARTS_COUNT_SECONDS:
            raise self._stays_down(f"It has stopped again after {MAX_RESTARTS} restarts")
        if self._digest(self.entry) != self._agreed:
            raise self._stays_down("It has stopped, and its code has changed since it was agreed to")
        self.client.close()  # The old process may still hold a port or a lock.
        with self._lock:
            if self._closing.reason:
                raise Unsent(CLOSED)
            self.client = self._new_client()
        self._restarts.append(now)
        try:
            self.client.connect(CONNECT_SECONDS, cancel)
        except McpError as error:
            raise Unsent(f"Nothing ran: it had stopped, and did not start again. {error}") from None
        self._agent.note(f"{self.who} had stopped, and was started again.")
        self._changed()  # It may have come back as another version.

    def _stays_down(self, why: str) -> Unsent:
        self.note(message := f"{why}, so it stays down until /mcp reload.")
        return Unsent(f"Nothing ran. {message}")

    def note(self, message: str) -> None:
        """Tells the operator, once: a list may be read again without end, with the same faults in it."""
        if not self._closing.reason and message not in self._said and len(self._said) < _MAX_NOTES:
            self._said.add(message)
            self._agent.note(f"{self.who}: {message}")

    @property
    def state(self) -> str:
        if self.offer is None:
            return "failed" if self.problem else "connecting"
        return "connected" if self.client.alive else "disconnected"

    def _changed(self) -> None:
        with self._lock:
            idle = not self.is_busy
            self._stale = self.is_busy = True
        if idle:
            threads.start(self._work)

    def _listed(self, kind: Literal["tools", "prompts"]) -> tuple[Json, ...]:
        found = self.client.listed(kind, LIST_SECONDS, self._closing, MAX_ENTRIES + 1)
        if len(found) > MAX_ENTRIES:
            self.note(f"Only its first {MAX_ENTRIES:,} {kind} are used.")
        return tuple(found[:MAX_ENTRIES])

    def _fetch(self) -> None:
        if self.offer is None:
            self.client.connect(CONNECT_SECONDS, self._closing)
        tools = self._listed("tools")
        try:
            self.offer = Listings(tools, self._listed("prompts"))
        except McpError as error:
            self.offer = Listings(tools)
            self.note(f"Its prompts are left out. {error}")

    def _work(self) -> None:
        while True:
            self._stale = False
            try:
                self._fetch()
            except Exception as error:
                message = str(error) if isinstance(error, McpError | Cancelled) else explained(error)
                if self.offer is None or self.client.alive:  # Its death has been told.
                    self.note(message)
                if self.offer is None:
                    self.problem = message
                    self.client.close()
            self._agent.emit(StatusChanged())
            with self._lock:
                again = self.is_busy = self._stale and not (self.problem or self._closing.reason)
                waiters, self._waiters = self._waiters, []
            # A server that announces changes without end must hold up neither a turn nor a processor.
            for waiter in waiters:
                waiter.put(None)
            if not again:
                return
            time.sleep(_RELIST_SECONDS)

    def wait(self, cancel: Cancel) -> None:
        signals: SimpleQueue[None] = SimpleQueue()
        with self._lock:
            if not self.is_busy:
                return
            self._waiters.append(signals)
        cancel.awaited(signals)

    def close(self) -> None:
        with self._lock:
            self._closing.set()
        self.client.close()


class Connections:
    def __init__(
        self,
        agent: AgentView,
        withheld: Container[str],
        digest: Digest,
        given: Sequence[tuple[str, Json]] = (),
    ) -> None:
        self.open: list[Connection] = []
        self.skipped: dict[str, str] = {}
        self._agent = agent
        self._digest = digest
        self._offered: list[Listings | None] = []
        self._patient = True
        self.given = servers.from_editor(given)
        taken = {entry.name.lower() for entry in self.given}
        found = servers.scan(agent.settings.home, agent.library.project, withheld)
        for entry in (*(each for each in found if each.name.lower() not in taken), *self.given):
            try:
                if entry.is_wanted:
                    self.open.append(Connection(agent, entry, digest))
            except UserError as error:
                self.skipped[entry.name] = str(error)
                agent.note(f"Skipped the MCP server {entry.name}. {error}")

    def reconnect(self, old: Connection) -> None:
        """Connects to one server afresh, and leaves the others alone."""
        old.close()
        self.open[self.open.index(old)] = Connection(self._agent, old.entry, self._digest)
        self._patient = True

    def wait(self, cancel: Cancel) -> None:
        """Waits for the busy servers. Once a wait was cut short, a server joins whenever it is ready."""
        for each in self.open:
            if each.is_busy and (self._patient or each.offer):
                self._agent.emit(Loading(each.entry.name, remote=True))
                try:
                    each.wait(cancel)
                except Cancelled:
                    self._patient = False
                    raise

    def settle(self, cancel: Cancel) -> bool:
        """Whether the tools differ from those last taken."""
        self.wait(cancel)
        return [each.offer for each in self.open] != self._offered

    def tools(self) -> list[Tool]:
        self._offered = [each.offer for each in self.open]
        ready = [(each, offer) for each, offer in zip(self.open, self._offered, strict=True) if offer]
        own = [tool for each, offer in ready for tool in server_tools.of(each, offer.tools)]
        return lookup.with_lookup(own) + server_tools.for_resources(
            [each for each, _ in ready if "resources" in each.client.capabilities]
        )

    def commands(self, line: str) -> list[Command]:
        known = [
            command
            for each in self.open
            if each.offer
            for command in server_prompts.of(each, each.offer.prompts)
        ]
        is_early = line.lstrip().lower().startswith("/mcp__") and any(
            each.offer is None and each.is_busy for each in self.open
        )
        return [*known, server_prompts.deferred(self, line)] if is_early else known

    def close(self) -> None:
        threads.for_each(lambda each: each.close(), self.open)
