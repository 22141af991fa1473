"""One conversation with everything that it needs. Turns and commands are functions of it."""

from __future__ import annotations

import copy
import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from crystalcode.base.record import Record
from crystalcode.conversation import Cancel, Image, Item, Message, ToolCall, Usage
from crystalcode.engine.agent import prompt
from crystalcode.engine.agent.rights import Rights
from crystalcode.engine.agent.toolbox import Toolbox
from crystalcode.engine.approvals.grants import Grants
from crystalcode.engine.config import credentials, trust
from crystalcode.engine.config.catalog import Catalog
from crystalcode.engine.config.setting import Setting
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.events import Emit, Note
from crystalcode.engine.extensions.loader import Extensions, FrontEnd
from crystalcode.engine.library import roles
from crystalcode.engine.library.library import Library
from crystalcode.engine.library.roles import Role
from crystalcode.engine.library.texts import Forced
from crystalcode.engine.models import remembered, selector
from crystalcode.engine.models.ladder import Lessons
from crystalcode.engine.models.selector import Choice, Limits, Selection, Tuning
from crystalcode.engine.shell.runner import Shell
from crystalcode.engine.store import media, model_context
from crystalcode.engine.store.gauge import Gauge
from crystalcode.engine.store.log import Log
from crystalcode.engine.store.state import State
from crystalcode.engine.tool import Tool
from crystalcode.engine.workspace.fence import Fence
from crystalcode.providers import wire
from crystalcode.providers.client import HttpClient
from crystalcode.providers.target import Client, Request, Target

if TYPE_CHECKING:
    from crystalcode.engine.undo.tracker import Tracker
    from crystalcode.engine.workspace.secrets.masking import Masker

_NOT_FOR_CHILDREN = ("task", "question", "bash_start", "bash_status", "bash_logs", "bash_stop")
_SHOWN_ADDRESS_CHARACTERS = 200


class Terms(Record):
    """What flags have fixed for this process."""

    prompts: Forced = Forced()
    disabled_tools: Mapping[str, Sequence[str]] = {}
    restricted: bool = False  # An untrusted workspace is entered, but its own configuration is not read.
    unattended: bool = False  # Nobody is there to answer.
    overrides: Mapping[Setting[Any], Any] = {}


class Session:
    settings: Settings
    selection: Selection
    fence: Fence
    library: Library
    log: Log
    items: list[Item]

    def __init__(
        self,
        settings: Settings,
        catalog: Catalog,
        registry: Toolbox,
        selection: Selection,
        workspace: str,
        emit: Emit,
        terms: Terms,
        front_end: FrontEnd,
    ) -> None:
        self.settings = settings
        self.catalog = catalog
        self.registry = registry
        self.emit = emit
        self.terms = terms
        self.lock = threading.RLock()  # Held by whoever emits or records while children run side by side.
        self.parent: Session | None = None
        self.vouched: set[str] = set()  # Trusted, though that could not be saved.
        self.selections: dict[tuple[str, str | None], Selection] = {}  # Side models, once found.
        self.shell = Shell(credentials.key_variables(catalog.endpoints), self.note)
        self._agent: Role | None = None
        self._clients: dict[str, tuple[Target, Client]] = {}
        self._lessons: dict[tuple[str, str], Lessons] = {}  # By address and model.
        self.cancel = Cancel()  # The running turn's.
        self.extensions = Extensions(self, front_end)
        self.request_text = ""  # The running turn's message.
        self._tracker: Tracker | None = None
        self._tracking = threading.Lock()
        self._looker: threading.Timer | None = None
        self._is_closed = False
        self._masker: Masker | None = None
        self.general_key_at = selection.place  # The one place that may get CRYSTAL_API_KEY.
        self._prefix_tokens = 0
        self.rights = Rights(self, terms.overrides)
        self.take(selection)
        self.log = Log(settings.home, workspace, self.note)
        self.state = State()
        self.enter(workspace)
        self.begin(self.log, [], self.state)

    def begin(self, log: Log, items: list[Item], state: State) -> None:
        """Takes up another conversation."""
        if log is not self.log and not self.parent:
            self.shell.close()
            self.log.close()
            if self.items and not self.log.saved:
                self.note(f"The session that was open, {self.log.id}, is not saved whole.")
        self.log, self.items, self.state = log, items, state
        self.call_ids = {item.id for item in items if isinstance(item, ToolCall)}
        self.side_exchanges: list[tuple[str, str]] = []
        if not self.parent:
            self._drop_tracker()
            self._lessons, self.fence.granted_folders = {}, []
            self.grants = Grants(self.settings.home, self.note)
            self.reload()

    def enter(self, workspace: str) -> None:
        home = self.settings.home
        self.fence = Fence(workspace, home, credentials.key_files(home, self.catalog.endpoints))
        self.log.workspace = workspace
        self._drop_tracker()
        self.reload()

    def reload(self) -> None:
        """Files that define prompts, skills, modes and agents are read again."""
        self.shell.check()
        home, terms = self.settings.home, self.terms
        restricted = terms.restricted and not trust.is_trusted(
            home, trust.trust_root(home, self.fence.workspace)
        )
        self.library = Library(
            self.fence, self.settings, terms.prompts, restricted, self.registry.built_in, self.note
        )
        self.refresh()

    def refresh(self) -> None:
        """Something that the system prompt or the tool list is made of has changed."""
        self.fence.rules = (self.parent or self).state.access
        self._request: Request | None = None
        self._gauge: Gauge | None = None

    def child(self, agent: Role, selection: Selection, tuning: Tuning, emit: Emit) -> Session:
        """It shares the settings, fence, shell and grants. `begin` gives it a conversation of its own."""
        child = copy.copy(self)
        child.parent, child._agent, child.emit, child._clients = self, agent, emit, {}
        child.use(selection, tuning)
        return child

    def note(self, message: str) -> None:
        self.emit(Note(message))

    @property
    def masker(self) -> Masker:
        root = self.parent or self
        if root._masker is None:
            from crystalcode.engine.workspace.secrets import masking

            keys = credentials.every_key(self.settings.home, self.catalog.endpoints)
            root._masker = masking.Masker([*keys, *masking.in_environment(os.environ)])
        return root._masker

    # The model.

    def select(self, choice: Choice, note: Callable[[str], None]) -> Selection:
        """Another model than the one that the run began with. Raises UserError."""
        (self.parent or self)._masker = None  # Its key may have been saved since.
        return selector.select(choice, self.catalog, self.settings, note, self.general_key_at)

    def take(self, selection: Selection) -> None:
        """Whether or not it can be spoken to yet: its protocol may be that of a plugin."""
        self.selection = selection
        self.target = selector.target_of(
            selection, selector.saved_tuning(selection, self.settings), self.settings
        )

    def use(self, selection: Selection, tuning: Tuning | None = None) -> None:
        """Takes up a model, or new settings for it. If that fails, nothing changes."""
        target = selector.target_of(
            selection, tuning or selector.saved_tuning(selection, self.settings), self.settings
        )
        self.client_for("turn", self.lessons_of(target).applied(target))
        if selection[:2] != self.selection[:2]:  # Another model counts in its own way.
            self._gauge, self.state.context_count = None, 0
        self.selection, self.target = selection, target
        self._request = None

    def client_for(self, purpose: str, target: Target) -> Client:
        """Each purpose keeps its own connection. One script is read by all, in the order that they ask."""
        if target.protocol == "script":
            root, target = self.parent or self, Target("script", target.base_url, "")
            return root._kept(target.base_url, target)
        # A simple server takes one connection at a time, and would wait for ever on one that is only held.
        if purpose != "turn" and target.base_url.startswith("http:") and (held := self._turn_client):
            held.release()
        return self._kept(purpose, target)

    @property
    def _turn_client(self) -> HttpClient | None:
        _, client = self._clients.get("turn", (None, None))
        return client if isinstance(client, HttpClient) else None

    def warm_up(self) -> None:
        """Loads what the next request needs, so that no thread started after this competes with that."""
        if self._turn_client:
            selector.warm_up()

    def connect(self) -> None:
        """Has the model's connection ready for the next request. It sends nothing, and returns at once."""
        if client := self._turn_client:
            client.connect()

    def _kept(self, key: str, target: Target) -> Client:
        old_target, old = self._clients.get(key, (None, None))
        if old is not None and old_target == target:
            return old
        client = selector.new_client(target, self.registry.protocols)
        self._clients[key] = target, client
        if old is not None:
            old.close()
        return client

    def drop_clients(self, is_stale: Callable[[str, Target], bool]) -> None:
        for purpose, (target, client) in list(self._clients.items()):
            if is_stale(purpose, target):
                del self._clients[purpose]
                client.close()

    def spend(self, usage: Usage | None) -> None:
        if usage and (prices := self.selection.model.prices):
            self.state.cost += prices.of(usage)

    def lessons_of(self, target: Target) -> Lessons:
        return self._lessons.get((target.base_url, target.model)) or Lessons()

    def learn(self, target: Target, lessons: Lessons) -> None:
        self._lessons[target.base_url, target.model] = lessons

    @contextmanager
    def supposing(self, lessons: Lessons) -> Iterator[None]:
        """Takes what a trial assumes for known, while the block runs."""
        known = self.lessons_of(self.target)
        self.learn(self.target, lessons)
        try:
            yield
        finally:
            self.learn(self.target, known)

    @property
    def limits(self) -> Limits:
        return selector.limits(self.window, self.selection.model.max_tokens, self.settings)

    @property
    def window(self) -> int:
        configured = self.target.window or selector.ASSUMED_WINDOW
        return min(configured, self.lessons_of(self.target).window or configured)

    # What it is told and offered.

    @property
    def role(self) -> Role:
        mode = self.state.mode
        return self._agent or roles.MODES.get(mode) or self.library.modes.get(mode) or roles.MODES["plan"]

    def set_mode(self, mode: str) -> None:
        self.state.mode = mode
        self.refresh()
        self.record()

    def disabled_tools(self) -> set[str]:
        root = self.parent or self
        lists = (self.settings.disabled_tools, self.terms.disabled_tools, root.state.disabled_tools)
        return {name for each in lists for name in each.get(root.role.base, ())}

    def tools(self) -> dict[str, Tool]:
        """Those that the model is offered. A child has none that its parent's mode lacks."""
        hidden = self.disabled_tools() | self.lessons_of(self.target).left_out
        if self.parent:
            hidden.update(_NOT_FOR_CHILDREN)
        limiting = (self.role, (self.parent or self).role)
        return {
            name: tool
            for name, tool in self.registry.tools.items()
            if name not in hidden
            and all(self._allows(role, tool) for role in limiting)
            and tool.offered(self)
        }

    def _allows(self, role: Role, tool: Tool) -> bool:
        """A mode's list chooses only among the built-in tools; an agent's is all that it gets."""
        if role.tools is None or (tool.origin and role is not self._agent):
            return role.base in tool.modes
        return tool.spec.name in role.tools

    def image(self, number: int) -> Image | None:
        found = media.load(self.settings.home, self.state, number)
        if found is None and (address := self.state.images.get(str(number), {}).get("uri")):
            shown = address[:_SHOWN_ADDRESS_CHARACTERS]
            self.note(f"Image #{number} is only an address, {shown}. Download it and use /attach.")
        elif found is None:
            self.note(
                f"Image #{number} is missing from {self.settings.home.path('media')}; its marker stays."
            )
        return found

    def request(self) -> Request:
        if (request := self._request) is None:
            specs = tuple(
                tool.spec._replace(description=tool.spec.description + tool.more(self))
                for tool in self.tools().values()
            )
            request = Request(prompt.build(self), specs, (), cache_key=self.log.id)
            described = len(wire.dumps([(s.name, s.description, s.parameters) for s in specs]))
            self._prefix_tokens = (len(request.system) + described) // model_context.CHARACTERS_PER_TOKEN
            if not self.cancel.reason:  # Else a plugin's part may have been cut short.
                self._request = request
        return request._replace(items=self.items, image=self.image if self.selection.model.images else None)

    # The conversation.

    def record(self, items: Sequence[Item] = (), opens_turn: bool = False) -> None:
        """Adds to the conversation, and saves that with any change of state."""
        self.items += items
        self.state.model = remembered.record_of(self.selection, self.settings.thinking)
        self.log.append(items, self.state, opens_turn)

    def replace(self, items: list[Item], summary: Message | None = None) -> None:
        """Rewrites what the model is sent."""
        self.items, self._gauge, self.state.context_count = items, None, 0
        self.call_ids = {item.id for item in items if isinstance(item, ToolCall)}
        self.log.restart(items, self.state, summary)

    def retract(self) -> None:
        """Takes the last message back. A session with nothing else in it leaves no file."""
        self.items.pop()
        self.state.user_turns -= 1
        self._gauge = None
        self.log.retract(everything=not self.items)

    def prefix_tokens(self) -> int:
        self.request()
        return self._prefix_tokens

    @property
    def gauge(self) -> Gauge:
        if (gauge := self._gauge) is None:
            gauge = self._gauge = Gauge(self.items, self.prefix_tokens())
            if self.state.context_count:
                gauge.recall(self.state.context_count)
        return gauge

    def context_tokens(self) -> int:
        """The provider's last count, plus an estimate of what has come since."""
        return self.gauge.tokens()

    def context_size(self) -> int:
        """The same for another thread, which must not build the prompt."""
        return (self._gauge or Gauge(self.items, self._prefix_tokens)).tokens()

    def tail_tokens(self) -> int:
        """What the newest round may take, for it to outlast a compaction."""
        return (self.limits.ceiling - self.prefix_tokens()) * 2 // 3

    # Undo.

    def tracker(self) -> Tracker | None:
        """None where undo is off."""
        root = self.parent or self
        with root._tracking:
            if (
                root._tracker is None
                and self.settings.undo
                and not (self.settings.home.problem or root._is_closed)
            ):
                with suppress(ImportError):  # A Python built without SQLite.
                    from crystalcode.engine.undo.tracker import Tracker

                    root._tracker = Tracker(root)
            return root._tracker

    def look_ahead(self, delay_seconds: float = 0) -> None:
        """Has undo look at the workspace on a thread, in time that is free. It returns at once."""

        def look() -> None:
            if tracker := self.tracker():
                tracker.look_ahead()

        if self.settings.undo and self.role.base == "work" and not self.parent:
            self._looker = threading.Timer(delay_seconds, look)
            self._looker.daemon = True
            with suppress(RuntimeError):  # The system allows no more threads.
                self._looker.start()

    def get_ready(self) -> None:
        """While a message is being written."""
        self.connect()
        if not self._looker:
            self.look_ahead()

    def turn_ended(self) -> None:
        self.cancel = Cancel()
        if self._looker:
            self._looker.cancel()
        if self._tracker:
            self._tracker.turn_ended()

    def _drop_tracker(self) -> None:
        if self._looker:
            self._looker.cancel()
        with self._tracking:
            tracker, self._tracker, self._looker = self._tracker, None, None
        if tracker:
            tracker.close()

    def close(self) -> None:
        self.log.close()
        if not self.parent:
            self._is_closed = True
            self._drop_tracker()
            self.extensions.close()
            self.shell.close()
        self.drop_clients(lambda purpose, target: True)
