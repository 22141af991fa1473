"""`/diff`, `/changes`, `/undo`, `/redo` and `/rewind`."""

from __future__ import annotations

import os
import time
from functools import partial
from typing import TYPE_CHECKING

from crystalcode.base import values
from crystalcode.base.errors import UserError
from crystalcode.base.wording import counted, one_line
from crystalcode.conversation import Message, unmarked
from crystalcode.engine.agent.session import Session
from crystalcode.engine.contract.commands import ANY, Call, Command, Output, Page, Patch, Prefill, Table
from crystalcode.engine.contract.operator import Menu, Option
from crystalcode.engine.store import reminders

if TYPE_CHECKING:
    from crystalcode.engine.undo.history import Done, History
    from crystalcode.engine.undo.store import RecordedTurn

_SHOWN_TURNS = 10
_TITLE_CHARACTERS = 60
_STATES = {"done": "", "dropped": "undone", "undoing": "partly undone", "redoing": "partly redone"}


def _history(call: Call[Session]) -> History:
    tracker = call.session.services.undo.tracker()
    if tracker is None:
        raise UserError(
            "Undo is off, so no changes are on record. "
            "It needs the setting undo, a writable data directory and Python's sqlite3."
        )
    from crystalcode.engine.undo.history import History

    return History(tracker.open())


def _still_history(call: Call[Session]) -> History:
    """The history, while no child can add to it."""
    for member in call.session.services.crew.in_background:
        if member.agent.fence is call.session.fence and not member.agent.only_plans:
            name = member.agent.thread.log.id[:8]
            raise UserError(f"A child is still changing files here. Wait, or end it: /child stop {name}")
    return _history(call)


def _agreed(call: Call[Session], preview: str, action: str) -> bool:
    """Shows the preview and asks. A script that types commands has nobody to ask, so it agrees."""
    if call.dialogue is None:
        return True
    call.session.note(preview)
    return call.dialogue.choose(f"{action}?", [Option(action), Option("Leave it")], keys="yn") == 0


def _stepped(call: Call[Session], history: History, turn: RecordedTurn, forward: bool) -> Done:
    with call.session.shell.own_change():
        return history.step(turn, forward)


def _diff(call: Call[Session]) -> Output:
    history, fence = _history(call), call.session.fence
    from crystalcode.engine.undo.session_diff import SessionDiff

    given = [os.path.normpath(fence.absolute(word.removeprefix("@"))) for word in call.words]
    within = [*given, *map(os.path.realpath, given)]  # A link may have changed, or what it leads to.
    parts = SessionDiff(history, call.session.masker.masked, within).parts(call.cancel)
    if any(isinstance(part, Patch) for part in parts):
        return Page("This session's changes", parts)
    if call.words:
        return [f"This session has no change to show in {', '.join(call.words)}. /diff shows all.", *parts]
    return ["This session has no change to show.", *parts]


def _changes(call: Call[Session]) -> Output:
    history = _history(call)
    from crystalcode.engine.undo import patches

    turns = history.turns()[::-1]
    if not turns:
        return "No turn of this session has changed a file here."
    wanted = call.word(values.count(0)) if call.words else None
    shown = [turn for turn in turns if turn.number == wanted] if call.words else turns[:_SHOWN_TURNS]
    if not shown:
        raise UserError(f"Turn {wanted} changed nothing. /changes lists those that did.")
    rows = [
        (
            str(t.number),
            time.strftime("%m-%d %H:%M", time.localtime(t.at)),
            _STATES.get(t.state, t.state),
            one_line(t.title, _TITLE_CHARACTERS),
        )
        for t in (shown if call.words else turns)
    ]
    parts: list[str | Table] = [Table(("Turn", "When", "State", "Message"), rows)]
    for turn in shown:
        count, patch = patches.of(history, turn, call.session.masker.masked)
        parts += [
            "\n".join([f"Turn {turn.number}: {counted(count, 'path')}", *history.caveats(turn)]),
            Patch(patch),
        ]
    if len(rows) > len(shown):
        parts.append("/changes <turn> shows an earlier one.")
    return Page("Changes", parts)


def _step(forward: bool, call: Call[Session]) -> Output:
    if call.words:
        raise UserError("It takes no argument, and goes one turn at a time.")
    history = _still_history(call)
    turn = history.next(forward)
    if not _agreed(call, history.preview(turn, forward), "Redo" if forward else "Undo"):
        return "Nothing was changed."
    done = _stepped(call, history, turn, forward)
    call.session.thread.record([done.notice])
    return done.report.partition("\n")[0] if call.dialogue and done.whole else done.report


def _rewind(call: Call[Session]) -> Output:
    from crystalcode.engine.agent import rewind

    session, history = call.session, _still_history(call)
    points = rewind.points(session)
    if not (points and session.thread.log.saved):
        raise UserError("There is no saved turn to go back before.")
    count = call.word(values.count(1, len(points))) if call.words else 1
    point = points[-count]
    turns = list(history.to_undo(point.number))
    preview = [
        f"Going back {counted(count, 'turn')}, to before: {one_line(unmarked(point.text), _TITLE_CHARACTERS)}"
    ]
    # An earlier turn's files are as the later one left them, so only the first can be foreseen.
    preview += [history.preview(turn, forward=False) for turn in turns[:1]]
    preview += [
        f"Then turn {turn.number} is undone ({one_line(turn.title, _TITLE_CHARACTERS)})."
        for turn in turns[1:]
    ]
    warning = []
    if not all(each.is_local for each in points[-count:]):
        warning.append("Files stay as they are for turns made before a fork, or in another workspace.")
    if not _agreed(call, "\n".join(preview + warning), "Rewind"):
        return "Nothing was changed."
    steps = [_stepped(call, history, turn, forward=False) for turn in turns]
    reports = [*(done.report for done in steps), *warning]
    rewind.go_back(session, point, reports)
    return Prefill(
        point.text * (not reminders.text_in(Message("user", point.text))),
        "\n".join([*reports, f"Rewound to before turn {point.number}."]),
    )


def _rewind_menu(session: Session, words: list[str]) -> Menu | None:
    """Lists the messages to go back before. A choice only leads to a question, so one needs no list."""
    from crystalcode.engine.agent import rewind

    points = [] if words or not session.thread.log.saved else rewind.points(session)
    choices = [
        (Option(one_line(unmarked(point.text[:1000])), f"{counted(count, 'turn')} back"), f"/rewind {count}")
        for count, point in enumerate(reversed(points), 1)
    ]
    return Menu("Rewind to before which message?", choices) if choices[1:] else None


COMMANDS = (
    Command(("diff",), "[path...]", "Show all that this session changed", _diff, busy_forms=ANY, slow=True),
    Command(("changes",), "[turn]", "Show what each turn changed", _changes),
    Command(("undo",), "", "Take back the last turn's changes to files", partial(_step, False)),
    Command(("redo",), "", "Make the undone changes again", partial(_step, True)),
    Command(
        ("rewind",),
        "[turns]",
        "Take back the last turns: their files and their messages",
        _rewind,
        menu=_rewind_menu,
    ),
)
