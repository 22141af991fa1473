"""Folders that each hold a JSON manifest, in the data directory and in the project."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Container, Iterator

from crystalcode.base import disk, document, values
from crystalcode.base.document import Node
from crystalcode.base.errors import UserError, reason
from crystalcode.base.record import Record
from crystalcode.base.values import DIRECTORY_NAME
from crystalcode.engine.config.home import Home
from crystalcode.engine.workspace.secrets import files

MAX_MANIFEST_BYTES = 64 * 1024  # Also of a prompt.
MAX_EXTENSION_BYTES = 1024 * 1024
MAX_TITLE_CHARACTERS = 80
MAX_DESCRIPTION_CHARACTERS = 280
SLUG = rf"(?=.{{1,{values.MAX_NAME_CHARACTERS}}}\Z)[a-z0-9]+(-[a-z0-9]+)*"
_DIRECTORY_RULE = "a letter, then letters, digits, _, . or -"


class Kind(Record):
    folder: str
    manifest: str
    noun: str
    names: str  # A pattern.
    reserved: tuple[str, ...] = ()
    in_project: bool = True
    is_extension: bool = False  # It is on unless it says otherwise, and its reader knows its other fields.


SETS = Kind("promptsets", "prompt.json", "prompt set", SLUG, ("default",), in_project=False)
ATTACHMENTS = Kind("prompt-attachments", "prompt.json", "prompt attachment", SLUG)
MODES = Kind("modes", "mode.json", "mode", DIRECTORY_NAME, ("plan", "work", "default"))
AGENTS = Kind("agents", "agent.json", "agent", DIRECTORY_NAME, ("general", "explore", "work"))


class ManifestEntry(Record):
    name: str
    source: str  # "home" or "project"
    folder: str
    root: Node | None  # None if it is broken.
    problem: str = ""
    enabled: bool = False
    title: str = ""
    description: str = ""
    order: int | None = None
    effective: bool = True  # No project entry of its name replaces it.

    @property
    def manifest(self) -> Node:
        """What its file says. Raises UserError if the entry is broken."""
        if self.problem or self.root is None:
            raise UserError(self.problem)
        return self.root

    @property
    def is_wanted(self) -> bool:
        """Whether to try to load it. Trying a broken one is what reports it."""
        return self.effective and (self.enabled or bool(self.problem))


def listing(folder: str) -> list[str]:
    try:
        return sorted(name for name in os.listdir(folder) if not name.startswith("."))
    except OSError:
        return []


def _short(characters: int) -> Callable[[object], str]:
    def read(value: object) -> str:
        if len(text := values.text(value)) > characters:
            raise ValueError(f"at most {characters} characters")
        return text

    return read


def _read(kind: Kind, entry: ManifestEntry) -> ManifestEntry:
    if not re.fullmatch(kind.names, entry.name) or entry.name.lower() in kind.reserved:
        rule = "lower-case words joined by -" if kind.names == SLUG else _DIRECTORY_RULE
        raise UserError(f"Its name is reserved, or is not {rule}.")
    path = disk.spelled(os.path.join(entry.folder, kind.manifest))
    if path is None:
        raise UserError(f"It has no {kind.manifest}.")
    if kind is AGENTS and any(map(os.path.islink, (entry.folder, path))):
        raise UserError("An agent may not be a symbolic link.")
    if kind.is_extension:
        root = document.load(path, MAX_EXTENSION_BYTES)
        return entry._replace(root=root, enabled=root["enabled"].get(values.switch, True))
    root = document.load(path, MAX_MANIFEST_BYTES)
    enabled = root["enabled"].get(values.switch, False)
    if kind in (SETS, ATTACHMENTS):
        title = root["name"].get(_short(MAX_TITLE_CHARACTERS), "")
        description = root["description"].get(_short(MAX_DESCRIPTION_CHARACTERS), "")
    else:
        title, description = "", root["description"].require(values.name)
    order = root["order"].get(values.count(-values.MAX_COUNT - 1), None)
    return entry._replace(root=root, enabled=enabled, title=title, description=description, order=order)


def places(home: Home, workspace: str | None) -> dict[str, str]:
    project = workspace and os.path.join(workspace, ".crystal")
    return (
        {"home": home.root, "project": project} if project and project != home.root else {"home": home.root}
    )


def overlaid(entries: list[ManifestEntry], withheld: Container[str]) -> list[ManifestEntry]:
    """Sorts by name. A project's entry replaces the home's even if off or broken, unless `withheld`."""
    entries = [entry for entry in entries if entry.source != "project" or entry.name not in withheld]
    shadowing = {entry.name.lower() for entry in entries if entry.source == "project"}
    entries = [
        e._replace(effective=e.source == "project" or e.name.lower() not in shadowing) for e in entries
    ]
    return sorted(entries, key=lambda entry: (entry.name.lower(), entry.source))


def scan(kind: Kind, home: Home, workspace: str | None, withheld: Container[str] = ()) -> list[ManifestEntry]:
    entries = []
    for source, place in places(home, workspace if kind.in_project else None).items():
        for name in listing(os.path.join(place, kind.folder)):
            if os.path.isdir(folder := os.path.join(place, kind.folder, name)):
                try:
                    entries.append(_read(kind, ManifestEntry(name, source, folder, None)))
                except UserError as error:
                    entries.append(ManifestEntry(name, source, folder, None, str(error)))
    return overlaid(entries, withheld)


def usable(kind: Kind, entries: list[ManifestEntry], note: Callable[[str], None]) -> Iterator[ManifestEntry]:
    for entry in entries:
        if entry.effective and entry.problem:
            note(f"Skipped the {kind.noun} {entry.name}. {entry.problem}")
        elif entry.effective:
            yield entry


def text_in(folder: str, stem: str) -> tuple[str, str] | None:
    """The path and text of `stem`.md or .txt. An empty file counts as missing. Raises UserError."""
    for path in filter(None, (disk.spelled(os.path.join(folder, f"{stem}.{end}")) for end in ("md", "txt"))):
        try:
            if files.is_secret(real := os.path.realpath(path)):
                raise UserError(f"{path} links to the secret file {real}. Remove the link.")
            if os.path.getsize(path) > MAX_MANIFEST_BYTES:
                raise UserError(f"{path} is over {MAX_MANIFEST_BYTES >> 10} KiB. Shorten it.")
            if text := disk.read_text(path, MAX_MANIFEST_BYTES + 1).strip():
                return path, text
        except OSError as error:
            raise UserError(f"Cannot read {path}: {reason(error)}.") from None
    return None


def find(kind: Kind, entries: list[ManifestEntry], name: str, source: str | None = None) -> ManifestEntry:
    """The entry of that name. Without a source, the project's wins."""
    for entry in entries:
        if entry.name.lower() == name.lower() and (entry.source == source if source else entry.effective):
            return entry
    known = ", ".join(dict.fromkeys(entry.name for entry in entries if source in (None, entry.source)))
    where = f" in the {source.lower()}" if source else ""
    raise UserError(f"There is no {kind.noun} '{name}'{where}.{f' Choose from {known}.' if known else ''}")


def change(home: Home, entry: ManifestEntry, **members: object) -> None:
    """Sets members of a manifest, keeping other fields and comments. A broken one is never rewritten."""
    if entry.root is None:
        raise UserError(f"{entry.name} was left as it is. {entry.problem}")
    within = tuple(map(str, entry.root.path))
    home.update(entry.root.source.path, lambda _: {(*within, name): value for name, value in members.items()})
