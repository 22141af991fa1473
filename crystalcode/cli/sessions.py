"""`crystal sessions`: lists, searches, shows, exports and deletes saved sessions, and opens none."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from crystalcode.base import disk, values
from crystalcode.base.errors import UserError, reason
from crystalcode.base.streams import Out, tell
from crystalcode.base.wording import one_line, printable
from crystalcode.conversation import Json, Message, well_formed
from crystalcode.engine.config.home import Home
from crystalcode.engine.contract.saved_sessions import Summary, shown
from crystalcode.engine.store import listing

_ROWS = 20  # In text, unless --limit says otherwise.
_ID_CHARACTERS = 8
_FEWEST_TO_DELETE = 4  # Characters of an id, so that a slip of the hand names no session.
_TITLE_CHARACTERS = 60
_SPEAKERS = {"user": "You", "assistant": "Agent", "summary": "Summary", "title": "Title"}


class Request:
    def __init__(self, given: dict[str, Any]) -> None:
        self.given = given
        self.home = Home(given.get("--home"))

    def value(self, flag: str, read: Callable[[Any], Any]) -> Any:
        try:
            return read(self.given[flag]) if flag in self.given else None
        except ValueError as error:
            raise UserError(f"{flag} must be {error}.") from None

    @property
    def wants_json(self) -> bool:
        return bool(self.value("--format", values.one_of("text", "json")) == "json")

    def folder(self, default: str | None) -> str | None:
        """The workspace whose sessions are meant, which need not exist any more. None means all."""
        if "--all" in self.given and "--workspace" in self.given:
            raise UserError("--all and --workspace cannot go together. Give one.")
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
        limit = self.value("--limit", values.count(1)) or (len(sessions) if self.wants_json else _ROWS)
        notes = [f"The newest {limit:,} of {len(sessions):,}; --limit shows more."] * (len(sessions) > limit)
        return sessions[:limit], notes + [f"{visible.hidden_text}; --scripted shows all."] * bool(hidden)

    def print(self, *lines: str) -> None:
        _write(printable("".join(f"{line}\n" for line in lines)))

    def print_json(self, value: object, notes: Sequence[str] = ()) -> None:
        _write(json.dumps(value, indent=2) + "\n")
        for note in notes:
            tell(note)


def _write(text: str, encoding: str = "") -> None:
    """Unlike `Out`, it fails when the disk is full, so that a script cannot take a cut export for whole."""
    try:
        with open(1, "wb", closefd=False) as out:
            out.write(text.encode(encoding or Out().encoding, "replace"))
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UserError(f"Cannot write to standard output: {reason(error)}.") from None


def _fields(session: Summary) -> Json:
    """As in `crystal run`, what is not known is left out."""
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


def _list(request: Request) -> None:
    folder = request.folder(".")
    sessions, notes = request.chosen(listing.sessions(request.home, folder, tell))
    if request.wants_json:
        return request.print_json([*map(_fields, sessions)], notes)
    if not sessions:
        return request.print(
            f"No saved sessions{f' for {folder}; --all lists every folder' if folder else ''}."
        )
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
    return request.print(*notes)


def _search(request: Request) -> None:
    from crystalcode.engine.store.search import search

    if not (words := " ".join(request.given["<word>"]).split()):
        raise UserError("Give the words to look for: crystal sessions search WORDS")
    request.chosen(())  # A wrong flag is refused before the work.
    home = request.home
    matches = dict(search(home, listing.sessions(home, request.folder(None), tell), words, tell))
    sessions, notes = request.chosen([*matches])
    found = [(each, matches[each].role, matches[each].snippet(words)) for each in sessions]
    if request.wants_json:
        rows = [{**_fields(each), "match": {"role": role, "snippet": text}} for each, role, text in found]
        return request.print_json(rows, notes)
    for each, role, text in found:
        request.print(
            f"{each.id[:_ID_CHARACTERS]}  {_title(each)}",
            f"  {each.details}  {one_line(each.workspace)}",
            f"  {_SPEAKERS[role]}: {text}\n",
        )
    if not found:
        return request.print(f"No session holds {' and '.join(map(repr, words))}.")
    return request.print(*notes, f"To open one: crystal --resume {sessions[0].id[:_ID_CHARACTERS]}")


def _show(request: Request) -> None:
    from crystalcode.engine.store import copies, reading, said

    session = request.session()
    path = listing.file_of(request.home, session.id)
    try:
        is_log = path.endswith(".jsonl")
        items = reading.archive(path) if is_log else copies.original_items(copies.read_original(path))
        messages = [
            (item.role, text) for item in items if isinstance(item, Message) and (text := said.text_of(item))
        ]
    except OSError as error:
        raise UserError(f"Cannot read {path}: {reason(error)}.") from None
    if request.wants_json:
        rows = [{"role": role, "text": text} for role, text in messages]
        return request.print_json({**_fields(session), "messages": rows})
    facts = {
        "Session": session.id + "  scripted" * session.scripted,
        "Title": session.title,
        "Updated": f"{session.when}  {session.age}",
        "Workspace": session.workspace,
        "Branch": session.branch,
        "Model": session.model,
    }
    request.print(*(f"{name:9}  {value}" for name, value in facts.items() if value))
    for role, text in messages:
        request.print(f"\n[{_SPEAKERS[role]}]\n{text}")
    return None


def _export(request: Request) -> None:
    from crystalcode.engine.store import archive

    path = os.path.expanduser(request.given.get("<file>", "-"))
    asked = values.one_of(*archive.FORMATS, aliases={"md": "markdown", "text": "markdown"})
    named = (kind for kind, ending in archive.FORMATS.items() if path.lower().endswith(f".{ending}"))
    kind = request.value("--format", asked) or next(named, "markdown")
    pieces = archive.render(request.home, request.session().id, kind)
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
    return request.print(f"Exported to {path}")


def _delete(request: Request) -> None:
    from crystalcode.engine.store import removal
    from crystalcode.terminal.attach.registry import Registry

    home, wants_json = request.home, request.wants_json
    ids = [*dict.fromkeys(listing.full_id(home, start) for start in request.given["<id>"])]
    if any(len(start.strip()) < _FEWEST_TO_DELETE for start in request.given["<id>"]):
        raise UserError(f"To delete a session, give at least {_FEWEST_TO_DELETE} characters of its id.")
    summaries = [listing.summary_of(home, each) for each in ids]
    removal.delete(home, ids)
    with suppress(OSError):  # Or `crystal attach` would go on offering one that had exited while detached.
        registry = Registry(home.root, create=False)
        for name, record in registry.records().items():
            if record.id in ids:
                registry.remove(name)
    if wants_json:
        return request.print_json({"deleted": ids})
    titles = (_title(each) if each else "" for each in summaries)
    return request.print(
        *(f"Deleted {each}  {title}".rstrip() for each, title in zip(ids, titles, strict=True))
    )


_ACTIONS = {"search": _search, "show": _show, "export": _export, "delete": _delete}


def run(given: dict[str, Any]) -> int:
    request = Request(given)
    next((action for name, action in _ACTIONS.items() if name in given), _list)(request)
    return 0
