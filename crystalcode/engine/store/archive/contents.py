"""What an export holds, read from a session's log and those of its children."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial

from crystalcode.base.errors import UserError, reason
from crystalcode.base.record import Record
from crystalcode.conversation import Image, Item, ToolCall, ToolResult
from crystalcode.engine.config.home import Home
from crystalcode.engine.contract import event_text
from crystalcode.engine.store import copies, header, log, log_reader, media, model_context, reading
from crystalcode.engine.store.log_reader import LogReader
from crystalcode.engine.store.state import State
from crystalcode.providers import wire

# Reads everything that was ever said, with each summary where it was made. It may not fit in memory.
Items = Callable[[], Iterable[Item]]


class Archive(Record):
    home: Home
    id: str
    workspace: str
    created: str  # As the log has it; empty if it does not say.
    items: Items
    state: State
    children: tuple[ChildArchive, ...] = ()

    @property
    def title(self) -> str:
        """The name that the user gave it, or else all of its first message."""
        return self.state.title or copies.first_words(self.items())

    def image(self, number: int | str) -> Image | None:
        return media.load(self.home, self.state, number)


class ChildArchive(Record):
    agent: str
    label: str
    status: str
    archive: Archive


class AnsweredPlan(Record):
    text: str  # As the user left it.
    outcome: str


def rounds(items: Iterable[Item]) -> Iterator[list[Item]]:
    """The items in short runs, none of which parts a call from its result."""
    run: list[Item] = []
    has_calls = False
    for item in items:
        if run and (not has_calls or (model_context.is_said(item) and not model_context.is_said(run[-1]))):
            yield run
            run, has_calls = [], False
        run.append(item)
        has_calls |= isinstance(item, ToolCall)
    yield run


def with_plans(items: list[Item]) -> list[Item | AnsweredPlan]:
    """The items, with a plan in place of each proposal that the user answered, and of its result."""
    shown: list[Item | AnsweredPlan] = []
    proposals: dict[str, tuple[int, str]] = {}
    for item in items:
        if isinstance(item, ToolResult) and (proposal := proposals.pop(item.call_id, None)) and item.ok:
            at, proposed = proposal
            shown[at] = AnsweredPlan(event_text.plan_in(proposed, item), event_text.plan_outcome(item))
            continue
        if isinstance(item, ToolCall) and item.name == "propose_plan":
            proposals[item.id] = len(shown), str(wire.arguments_object(item.arguments).get("plan", ""))
        shown.append(item)
    return shown


def of(home: Home, session_id: str, workspace: str, created: str, items: Items, state: State) -> Archive:
    """The archive of a session, with those of its children. Raises OSError."""
    children = tuple(_children(home, session_id, workspace, state))
    return Archive(home, session_id, workspace, created, items, state, children)


def created_in(reader: LogReader) -> str:
    return str(reader.first_record.get("createdUtc", ""))


def saved(home: Home, session_id: str) -> Archive:
    """The archive of a saved session. Raises UserError."""
    copies.adopt(home, session_id := log.checked_id(session_id))
    path = log.path_of(home, session_id)
    try:
        archive = of(home, session_id, header.workspace_of(home, session_id), *_read(path))
    except FileNotFoundError:
        raise log.missing(home, session_id) from None
    except OSError as error:
        raise UserError(f"Cannot read {error.filename or path}: {reason(error)}.") from None
    if not any(archive.items()):
        raise UserError(f"Session {session_id} is empty, so there is nothing to export.")
    return archive


def _items(path: str, end: int) -> Iterator[Item]:
    try:
        yield from reading.archive(path, end)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {reason(error)}.") from None


def _read(path: str) -> tuple[str, Items, State]:
    """When it was created, its items and its state. What is added to the log from now on is left out."""
    with log_reader.opened(path) as reader:
        log.checked_header(reader, path, "export")
        return created_in(reader), partial(_items, path, reader.size), reading.replayed(reader).state


def _children(home: Home, parent_id: str, workspace: str, state: State) -> Iterator[ChildArchive]:
    for child_id, known in list(state.children.items()):
        if not log.is_id(child_id):  # It is about to become a file's name.
            continue
        read: tuple[str, Items, State] = "", tuple, State()
        with suppress(FileNotFoundError):  # The parent's log still has its task and its report.
            read = _read(log.path_of(home, child_id, parent_id))
        agent, label, status = (str(known.get(name, "")) for name in ("agent", "label", "status"))
        yield ChildArchive(agent, label, status, Archive(home, child_id, workspace, *read))
