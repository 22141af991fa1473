"""`crystal sessions`: lists, searches, shows, exports and deletes saved sessions, and opens none."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from crystalcode.base import disk, values
from crystalcode.base.errors import UserError, reason
from crystalcode.base.streams import Out, tell
from crystalcode.base.wording import one_line, printable
from crystalcode.cli.flag_values import at_most_one, value_of
from crystalcode.conversation import Json, Message, well_formed
from crystalcode.engine.config.home import Home
from crystalcode.engine.contract.saved_sessions import Summary, shown
from crystalcode.engine.store import listing

_ROWS = 20  # In text, unless --limit says otherwise.
_ID_CHARACTERS = 8
_FEWEST_TO_DELETE = 4  # Characters of an id, so that a slip of the hand names no session.
_TITLE_CHARACTERS = 60
_SPEAKERS = {"user": "You", "assistant": "Agent", "summary": "Summary", "title": "Title"}


class _Asked:
    """The command line, as each action reads it."""

    def __init__(self, given: dict[str, Any]) -> None:
        self.given = given
        self.home = Home(given.get("--home"))

    @property
    def wants_json(self) -> bool:
        return value_of(self.given, "--format", values.one_of("text", "json")) == "json"

    def folder(self, default: str | None) -> str | None:
        """The workspace whose sessions are meant, which need not exist any more. None means all."""
        at_most_one(self.given, "--all", "--workspace")
        path = None if "--all" in self.given else self.given.get("--workspace", default)
        return path and os.path.realpath(os.path.expanduser(path))

    def session(self) -> Summary:
        session_id = listing.full_id(self.home, self.given["<id>"][0])
        if summary := listing.summary_of(self.home, session_id):
            return summary
        if os.path.lexists(path := listing.file_of(self.home, session_id)):
            raise UserError(f"{path} cannot be read as a session. Check its permissions and its first line.")
        raise UserError(f"There is no session {session_id}. To list them: crystal sessions --all")

    def chosen(self, found: Sequence[Summary]) -> tuple[Sequence[Summary], list[str]]:
        """Those to print, and lines about the rest."""
        sessions, hidden = visible = shown(found, "--scripted" in self.given)
        limit = value_of(self.given, "--limit", values.count(1)) or (
            len(sessions) if self.wants_json else _ROWS
        )
        notes = [f"The newest {limit:,} of {len(sessions):,}; --limit shows more."] * (len(sessions) > limit)
        return sessions[:limit], notes + [f"{visible.hidden_text}; --scripted shows all."] * bool(hidden)


def _print(*lines: str) -> None:
    _write(printable("".join(f"{line}\n" for line in lines)))


def _print_json(value: object, notes: Sequence[str] = ()) -> None:
    _write(json.dumps(value, indent=2) + "\n")
    for note in notes:
        tell(note)


def _write(text: str, encoding: str = "") -> None:
    """Writes to standard output. Unlike `Out`, it fails on a full disk: a cut export must not pass."""
    try:
        with open(1, "wb", closefd=False) as out:
            out.write(text.encode(encoding or Out().encoding, "replace"))
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UserError(f"Cannot write to standard output: {reason(error)}.") from None


def _fields(session: Summary) -> Json:
    """A session as JSON. As in `crystal run`, what is not known is left out."""
    fields = {
        "id": session.id,
        "title": session.title,
        "updatedUtc": time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime(session.updated)),
        "workspace": well_formed(session.workspace),
        "branch": session.branch,
        "model": session.model,
        "scripted": session.scripted,
        "lastMessage": session.asked,
        "lastReply": session.answered,
    }
    return {name: value for name, value in fields.items() if value != ""}


def _title(session: Summary) -> str:
    return one_line(session.title, _TITLE_CHARACTERS)


def _list(asked: _Asked) -> None:
    folder = asked.folder(".")
    sessions, notes = asked.chosen(listing.sessions(asked.home, folder, tell))
    if asked.wants_json:
        return _print_json([*map(_fields, sessions)], notes)
    if not sessions:
        return _print(f"No saved sessions{f' for {folder}; --all lists every folder' if folder else ''}.")
    from crystalcode.terminal import detect

    columns = {
        "Session": [each.id[:_ID_CHARACTERS] for each in sessions],
        "Updated": [each.age for each in sessions],
        "Title": [_title(each) for each in sessions],
        "Branch": [each.branch for each in sessions],
        "Model": [each.model for each in sessions],
        "Kind": ["scripted" * each.scripted for each in sessions],
        "Workspace": [each.workspace * (folder is None) for each in sessions],
    }
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    _write(detect.table_text([*columns], [*zip(*columns.values(), strict=True)]))
    return _print(*notes)


def _search(asked: _Asked) -> None:
    from crystalcode.engine.store.search import search

    if not (words := " ".join(asked.given["<word>"]).split()):
        raise UserError("Give the words to look for: crystal sessions search WORDS")
    asked.chosen(())  # A wrong flag is refused before the work.
    home = asked.home
    matches = dict(search(home, listing.sessions(home, asked.folder(None), tell), words, tell))
    sessions, notes = asked.chosen([*matches])
    found = [(each, matches[each].role, matches[each].snippet(words)) for each in sessions]
    if asked.wants_json:
        rows = [{**_fields(each), "match": {"role": role, "snippet": text}} for each, role, text in found]
        return _print_json(rows, notes)
    for each, role, text in found:
        _print(
            f"{each.id[:_ID_CHARACTERS]}  {_title(each)}",
            f"  {each.details}  {one_line(each.workspace)}",
            f"  {_SPEAKERS[role]}: {text}\n",
        )
    if not found:
        return _print(f"No session holds {' and '.join(map(repr, words))}.")
    return _print(*notes, f"To open one: crystal --resume {sessions[0].id[:_ID_CHARACTERS]}")


def _show(asked: _Asked) -> None:
    from crystalcode.engine.store import copies, reading, said

    session = asked.session()
    path = listing.file_of(asked.home, session.id)
    try:
        is_log = path.endswith(".jsonl")
        items = reading.archive(path) if is_log else copies.original_items(copies.read_original(path))
        messages = [
            (item.role, text) for item in items if isinstance(item, Message) and (text := said.text_of(item))
        ]
    except OSError as error:
        raise UserError(f"Cannot read {path}: {reason(error)}.") from None
    if asked.wants_json:
        rows = [{"role": role, "text": text} for role, text in messages]
        return _print_json({**_fields(session), "messages": rows})
    facts = {
        "Session": session.id + "  scripted" * session.scripted,
        "Title": session.title,
        "Updated": f"{session.when}  {session.age}",
        "Workspace": session.workspace,
        "Branch": session.branch,
        "Model": session.model,
    }
    _print(*(f"{name:9}  {value}" for name, value in facts.items() if value))
    for role, text in messages:
        _print(f"\n[{_SPEAKERS[role]}]\n{text}")
    return None


def _export(asked: _Asked) -> None:
    from crystalcode.engine.store import archive

    path = os.path.expanduser(asked.given.get("<file>", "-"))
    formats = values.one_of(*archive.FORMATS, aliases={"md": "markdown", "text": "markdown"})
    named = (kind for kind, ending in archive.FORMATS.items() if path.lower().endswith(f".{ending}"))
    kind = value_of(asked.given, "--format", formats) or next(named, "markdown")
    pieces = archive.render(asked.home, asked.session().id, kind)
    if path == "-":
        for piece in pieces:
            _write(piece.decode(), "utf-8")
        return None
    if os.path.lexists(path):
        raise UserError(f"{path} exists and was left as it is. Name another file.")
    try:
        disk.write_new(path, pieces, disk.PRIVATE)
    except OSError as error:
        raise UserError(f"Cannot export to {path}: {reason(error)}.") from None
    return _print(f"Exported to {path}")


def _delete(asked: _Asked) -> None:
    from crystalcode.engine.store import removal
    from crystalcode.terminal.attach.registry import Registry

    home, wants_json = asked.home, asked.wants_json
    ids = [*dict.fromkeys(listing.full_id(home, start) for start in asked.given["<id>"])]
    if any(len(start.strip()) < _FEWEST_TO_DELETE for start in asked.given["<id>"]):
        raise UserError(f"To delete a session, give at least {_FEWEST_TO_DELETE} characters of its id.")
    summaries = [listing.summary_of(home, each) for each in ids]
    removal.delete(home, ids)
    with suppress(OSError):  # Or `crystal attach` would go on offering one that had exited while detached.
        registry = Registry(home.root, create=False)
        for name, record in registry.records().items():
            if record.id in ids:
                registry.remove(name)
    if wants_json:
        return _print_json({"deleted": ids})
    titles = (_title(each) if each else "" for each in summaries)
    return _print(*(f"Deleted {each}  {title}".rstrip() for each, title in zip(ids, titles, strict=True)))


_ACTIONS = {"search": _search, "show": _show, "export": _export, "delete": _delete}


def run(given: dict[str, Any]) -> int:
    next((action for name, action in _ACTIONS.items() if name in given), _list)(_Asked(given))
    return 0
