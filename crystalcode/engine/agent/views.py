"""Makes what front ends read of a session: its snapshot, its children and its transcript."""

from __future__ import annotations

from collections.abc import Iterator

from crystalcode.base.errors import UserError, reason
from crystalcode.conversation import Item, Message, Reasoning
from crystalcode.engine.agent import calls
from crystalcode.engine.agent.session import Session
from crystalcode.engine.contract.events import Note
from crystalcode.engine.contract.snapshot import ChildSummary, LogFile, PastCall, Said, Snapshot
from crystalcode.engine.store import log, log_reader, reading, reminders
from crystalcode.engine.store.reading import Exchange

_LATEST_ITEMS = 400


def snapshot(session: Session, context_estimate: int | None) -> Snapshot:
    thread, model, home = session.thread, session.model, session.settings.home
    state, selection, prompt_set = thread.state, model.selection, session.library.texts.set
    return Snapshot(
        id=thread.log.id,
        title=state.title or thread.log.first_words,
        workspace=session.fence.workspace,
        home=home.root,
        home_problem=home.problem,
        is_usual_home=home.is_usual,
        settings=session.settings.frozen(),
        mode=state.mode,
        mode_title=session.role.title,
        prompt_set=prompt_set.name if prompt_set else "",
        provider=selection.endpoint.provider,
        model=selection.name,
        model_label=selection.label,
        thinking=model.target.thinking,
        tier=model.target.tier,
        speed=model.target.speed,
        window=model.window,
        is_priced=bool(selection.model.prices),
        is_empty=not thread.items,
        context_estimate=context_estimate,
        last_usage=state.last_usage,
        total_usage=state.total_usage,
        cost=state.cost,
        turns=state.user_turns,
        tool_calls=state.tool_calls,
        children_at_work=len(session.services.crew.members),
        todos=state.todos,
        pursuit=state.pursuit,
        plugin_fields=session.services.extensions.status_fields,
    )


def children(session: Session) -> tuple[ChildSummary, ...]:
    return tuple(
        ChildSummary(
            child_id,
            str(record.get("agent")),
            str(record.get("label")),
            str(record.get("status")),
            str(record.get("model", {}).get("model") or ""),
            tuple(record.get("usage", ())),
        )
        for child_id, record in list(session.thread.state.children.items())
    )


def log_file(session: Session, child_id: str = "") -> LogFile:
    own = session.thread.log
    path = log.path_of(session.settings.home, child_id, own.id) if child_id else own.path
    return LogFile(path, log.size_of(path))


def _said(session: Session, entry: Item | Exchange) -> Said | None:
    """The operator's own commands, undo's reports and our reminders are saved as messages, but are none."""
    from crystalcode.engine.store import own_commands, undo_notices

    if isinstance(entry, Message):
        if report := undo_notices.report_in(entry):
            return Note(report)
        if reminder := reminders.text_in(entry):
            return Note(f"The model was told: {reminder.splitlines()[0]}")
    exchange = own_commands.found_in(entry) if isinstance(entry, Message) else entry
    if isinstance(exchange, Exchange):
        call, result = exchange
        return PastCall(call, calls.summary_of(session, call), calls.kind_of(session, call), result)
    return entry if isinstance(entry, Message | Reasoning) and entry.text.strip() else None


def latest(session: Session) -> list[Said]:
    found = reading.with_calls(session.thread.items[-_LATEST_ITEMS:])
    return [said for entry in reversed(list(found)) if (said := _said(session, entry)) is not None]


def transcript(session: Session, path: str, span: tuple[int, int] | None) -> Iterator[Said]:
    """What a log holds between two offsets, or all of it. Raises UserError as it is read."""
    own = session.thread.log
    try:
        # The open log also has what could not be saved.
        with own.contents() if path == own.path and not span else log_reader.opened(path) as reader:
            found = reading.stretch(reader, *span) if span else reading.with_calls(reading.archived(reader))
            yield from (said for entry in found if (said := _said(session, entry)) is not None)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {reason(error)}.") from None
