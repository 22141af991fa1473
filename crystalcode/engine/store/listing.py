"""The saved sessions: all of them, those of one repository, or the one that the start of an id names."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from operator import attrgetter

from crystalcode.base import repository
from crystalcode.base.errors import UserError
from crystalcode.base.wording import one_line, some
from crystalcode.engine.config.home import Home
from crystalcode.engine.contract.saved_sessions import Summary
from crystalcode.engine.store import header, index

_WORTH_SAVING = 16  # Fewer logs than this are read again faster than the index is written.
_NAMED_CANDIDATES = 10
_TITLE_CHARACTERS = 50


def sessions(home: Home, workspace: str | None = None, note: Callable[[str], object] = len) -> list[Summary]:
    """The saved sessions, newest first: all, or those of a workspace and the rest of its repository.

    Unreadable files are left out, and named in one note.
    """
    names = _names(home)
    found = _summaries(home, _session_files(names), note)
    if moved := {name[:32] for name in names if name.endswith(".workspace")}:
        found = [_where_it_is(home, each) if each.id in moved else each for each in found]
    if workspace is not None:
        found = [*filter(_belonging(home, workspace), found)]
    return sorted(found, key=attrgetter("updated"), reverse=True)


def _summaries(home: Home, files: list[str], note: Callable[[str], object]) -> list[Summary]:
    """Takes each from the index if its file has not changed, and brings the index up to date."""
    known, entries, broken, cost = index.load(home), index.Entries(), [], 0
    folder = home.path("sessions", "")
    for name, status in _statuses(folder, files):
        if (entry := known.get(name)) and entry[0] == status.st_size and entry[1][0] == status.st_mtime:
            entries[name] = entry
        elif summary := _read(folder + name):
            entries[name] = status.st_size, (status.st_mtime, *summary[1:])
            cost += 1 if name.endswith(".jsonl") else _WORTH_SAVING  # The other kind is read whole.
        elif status.st_size:
            broken.append(name)
    if cost >= _WORTH_SAVING or not known.keys() <= entries.keys():  # It must not keep a removed one's words.
        index.save(home, entries)
    if broken:
        note(f"Left out what cannot be read in {folder}: {some(sorted(broken))}")
    return [tuple.__new__(Summary, fields) for _, fields in entries.values()]


def _statuses(folder: str, names: list[str]) -> Iterator[tuple[str, os.stat_result]]:
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except OSError:
        return
    try:
        for name in names:
            try:
                yield name, os.stat(name, dir_fd=descriptor)
            except OSError:  # Removed just now.
                continue
    finally:
        os.close(descriptor)


def _names(home: Home) -> set[str]:
    with suppress(OSError):
        return set(os.listdir(home.path("sessions")))
    return set()


def _session_files(names: set[str]) -> list[str]:
    """The logs, and those files of the .NET product that have none yet."""
    return [n for n in names if n[32:] == ".jsonl" or (n[32:] == ".json" and f"{n}l" not in names)]


def _read(path: str) -> Summary | None:
    from crystalcode.engine.store import facts

    return facts.read(path)


def _where_it_is(home: Home, summary: Summary) -> Summary:
    return summary._replace(workspace=header.moved_to(home, summary.id) or summary.workspace)


def _belonging(home: Home, workspace: str) -> Callable[[Summary], bool]:
    """Makes the test of whether a session is this project's: by its recorded repository, or its folder."""
    if workspace == home.path("space") or not (root := repository.git_root(workspace)):
        return lambda each: each.workspace == workspace
    identity, trees = repository.identity(root) or None, repository.work_trees(root)
    starts = tuple(os.path.join(tree, "") for tree in trees)

    @cache
    def is_inside(folder: str) -> bool:
        return folder in trees or (folder.startswith(starts) and repository.git_root(folder) in trees)

    return lambda each: each.repository == identity or is_inside(each.workspace)


def latest(home: Home, workspace: str, prefers_own: bool, note: Callable[[str], object]) -> Summary | None:
    """The newest session of this very folder, or else of a folder of its repository that is no more."""
    found = sessions(home, workspace, note)
    here = [each for each in found if each.workspace == workspace]
    is_there = cache(lambda folder: os.path.isdir(folder) and not is_replaced(folder, workspace))
    if (root := repository.git_root(workspace)) and repository.main_root(root) != root:
        branch = repository.branch(root)  # A linked tree is for one task, and takes over no other's session.
        found = [each for each in found if each.branch == branch]
    here += [each for each in found if not is_there(each.workspace)]
    return min(here, key=lambda each: each.scripted and prefers_own, default=None)


def is_replaced(folder: str, workspace: str) -> bool:
    """Whether a folder, which was once in the workspace's repository, is now outside it."""
    return repository.identity_at(folder) != repository.identity_at(workspace)


def file_of(home: Home, session_id: str) -> str:
    """Its log, or the .NET product's file if it has none."""
    original = home.path("sessions", f"{session_id}.json")
    return original if os.path.exists(original) and not os.path.exists(f"{original}l") else f"{original}l"


def summary_of(home: Home, session_id: str) -> Summary | None:
    summary = _read(file_of(home, session_id))
    return summary and _where_it_is(home, summary)


def full_id(home: Home, text: str) -> str:
    """The id that starts so. A whole id is taken as it is, whether or not a session has it."""
    start = text.strip().lower()
    if not re.fullmatch(r"[0-9a-f]{1,32}", start):
        raise UserError(
            f"'{start[:80]}' is not a session id, which is 32 hexadecimal digits or the first few of them. "
            "To look for words: crystal sessions search WORDS"
        )
    if len(start) == 32:
        return start
    ids = sorted(name[:32] for name in _session_files(_names(home)) if name.startswith(start))
    if not ids:
        raise UserError(
            f"There is no session whose id starts with {start}. To list them: crystal sessions --all"
        )
    if ids[1:]:
        rows = [_candidate(home, each) for each in ids[:_NAMED_CANDIDATES]]
        rows += [f"  and {len(ids) - len(rows):,} more"] * (len(ids) > len(rows))
        raise UserError("\n".join([f"{len(ids):,} session ids start with {start}. Give more of one:", *rows]))
    return ids[0]


def _candidate(home: Home, session_id: str) -> str:
    summary = summary_of(home, session_id)
    about = f"{summary.age:7}  {one_line(summary.title, _TITLE_CHARACTERS)}" if summary else "unreadable"
    return f"  {session_id}  {about}"
