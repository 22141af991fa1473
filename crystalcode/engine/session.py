"""One conversation with everything that it needs. Turns and commands are functions of it."""

from __future__ import annotations

from collections.abc import Sequence

from crystalcode.conversation import Item, ToolCall
from crystalcode.engine import model
from crystalcode.engine.approvals.fence import Fence
from crystalcode.engine.approvals.grants import Grants
from crystalcode.engine.config import credentials
from crystalcode.engine.config.catalog import Catalog
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.errors import UserError
from crystalcode.engine.events import Emit, Note
from crystalcode.engine.model import Selection
from crystalcode.engine.prompts import instructions, system
from crystalcode.engine.registry import Registry
from crystalcode.engine.store.log import Log
from crystalcode.engine.store.state import State
from crystalcode.engine.tools.processes import Shell
from crystalcode.engine.tools.tool import counted
from crystalcode.providers import wire
from crystalcode.providers.target import Request

CHARACTERS_PER_TOKEN = 4


class Session:
    def __init__(
        self,
        settings: Settings,
        catalog: Catalog,
        registry: Registry,
        selection: Selection,
        workspace: str,
        emit: Emit,
        restricted: bool = False,
    ) -> None:
        self.settings = settings
        self.catalog = catalog
        self.registry = registry
        self.emit = emit
        self.restricted = restricted  # The workspace is untrusted, so its own configuration is not read.
        self.vouched: set[str] = set()  # Trusted, though that could not be saved.
        self.selection = selection
        self.target = model.target_of(selection, settings)
        self.client = model.new_client(self.target, registry.protocols)
        self._key_files = credentials.key_files(settings.home, catalog.endpoints)
        self.fence = Fence(workspace, settings.home, self._key_files)
        self.shell = Shell(credentials.key_variables(catalog.endpoints), self.note)
        self._begin(Log(settings.home, workspace, self.note), [], State())

    def _begin(self, log: Log, items: list[Item], state: State) -> None:
        self.log = log
        self.items = items
        self.state = state
        self.call_ids = {item.id for item in items if isinstance(item, ToolCall)}
        self.grants = Grants(self.settings.home, self.note)
        self._instructions: str | None = None
        self._forget_prefix()

    def _forget_prefix(self) -> None:
        self._request: Request | None = None
        self._counted_items = self._counted_tokens = 0

    @property
    def window(self) -> int:
        return self.target.window or model.ASSUMED_WINDOW

    def note(self, message: str) -> None:
        self.emit(Note(message))

    def record(self, items: Sequence[Item] = ()) -> None:
        """Adds to the conversation, and saves that with any change of state."""
        self.items += items
        self.log.append(items, self.state)

    def retract(self) -> None:
        """Takes the last message back. A session with nothing else in it leaves no file."""
        self.items.pop()
        self.state.user_turns -= 1
        self._counted_tokens = 0
        self.log.retract(everything=not self.items)

    def request(self) -> Request:
        if self._request is None:
            if self._instructions is None:
                self._instructions = instructions.gather(
                    self.fence, self.settings, self.restricted, self.note
                )
            text = system.build(self.state.mode, self.fence.workspace, self._instructions)
            tools = tuple(tool.spec for tool in self.registry.tools_for(self.state.mode).values())
            self._request = Request(text, tools, self.items)
        return self._request

    def context_tokens(self) -> int:
        """The provider's last count, plus an estimate of what has come since."""
        if not self._counted_tokens:
            request = self.request()
            characters = len(request.system) + len(wire.dumps([tool[:3] for tool in request.tools]))
            self._counted_items, self._counted_tokens = 0, characters // CHARACTERS_PER_TOKEN
        for item in self.items[self._counted_items :]:
            text = item.arguments if isinstance(item, ToolCall) else item.text
            self._counted_tokens += len(text) // CHARACTERS_PER_TOKEN + 4
        self._counted_items = len(self.items)
        return self._counted_tokens

    def measured(self, tokens: int) -> None:
        self._counted_items, self._counted_tokens = len(self.items), tokens

    def use(self, selection: Selection) -> None:
        """Takes up a model, or new settings for it. If that fails, nothing changes."""
        target = model.target_of(selection, self.settings)
        if target != self.target:
            client = model.new_client(target, self.registry.protocols)
            self.client.close()
            self.client = client
        self.selection, self.target = selection, target

    def set_mode(self, mode: str) -> None:
        self.state.mode = mode
        self._forget_prefix()
        self.record()

    def enter(self, workspace: str) -> None:
        self.fence = Fence(workspace, self.settings.home, self._key_files)
        self.log.workspace = workspace
        self._instructions = None
        self._forget_prefix()

    def clear(self) -> None:
        state = State()
        state.mode = self.state.mode
        self._leave()
        self._begin(Log(self.settings.home, self.fence.workspace, self.note), [], state)

    def resume(self, session_id: str) -> None:
        """If the saved session cannot be opened, this one goes on."""
        if session_id.lower() == self.log.id:
            raise UserError("That is the session you are in.")
        log = Log(self.settings.home, self.fence.workspace, self.note)
        saved = log.resume(session_id)
        self._leave()
        self._begin(log, saved.items, saved.state)
        if saved.damaged:
            self.note(
                f"Skipped {counted(saved.damaged, 'damaged record')} of this session; the rest is intact."
            )

    def _leave(self) -> None:
        self.shell.close()
        self.log.close()

    def close(self) -> None:
        self._leave()
        self.client.close()
