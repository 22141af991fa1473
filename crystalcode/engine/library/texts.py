"""Prompt sets, overrides and attachments: which text stands for each prompt's name."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cache

from crystalcode.base.errors import UserError
from crystalcode.base.record import Record
from crystalcode.engine.config.home import Home
from crystalcode.engine.library import manifests
from crystalcode.engine.library.manifests import ATTACHMENTS, SETS, ManifestEntry

_AGENT_PROMPTS = ("agents/general", "agents/work", "agents/plan")
NAMES = (
    *("work", "plan", "review", "review.user", "review.extended", "review.extended.user"),
    *("compaction.system", "compaction.user", "image.system", "image.user", *_AGENT_PROMPTS),
    *("pursue.system", "pursue.user", "pursue.continue", "pursue.summary", "commands/review"),
)
_ATTACHABLE = ("work", "plan", "review", *_AGENT_PROMPTS)


class Forced(Record):
    """What flags have decided for this process."""

    set: str | None = None
    attach: bool = True
    attachments: tuple[str, ...] = ()


class Prompt(Record):
    origin: str  # "project", "home", "set <name>" or "built-in"
    text: str


def built_in(name: str) -> str:
    with open(os.path.join(os.path.dirname(__file__), "prompts", f"{name}.md"), encoding="utf-8") as file:
        return file.read().strip()


def in_order(entries: list[ManifestEntry]) -> list[ManifestEntry]:
    enabled = (entry for entry in entries if entry.enabled and entry.effective)
    return sorted(enabled, key=lambda entry: (entry.order is None, entry.order or 0, entry.name))


def enable_set(home: Home, name: str | None) -> None:
    """Enables the named prompt set and disables the others; with no name, all of them."""
    entries = manifests.scan(SETS, home, None)
    chosen = manifests.find(SETS, entries, name) if name else None
    if chosen:
        manifests.change(home, chosen, enabled=True)
    for entry in entries:
        if entry.enabled and entry is not chosen:
            manifests.change(home, entry, enabled=False)


def arrange(home: Home, entries: list[ManifestEntry], entry: ManifestEntry, action: str) -> None:
    """Enables an attachment, which puts it last; or disables it; or moves it up or down."""
    if action == "disable":
        manifests.change(home, entry, enabled=False)
        return
    order = [each for each in in_order(entries) if each.name != entry.name]
    at = len(order)
    if action != "enable":
        if not entry.enabled:
            raise UserError(f"{entry.name} is not enabled, so it has no place to move from.")
        at = max(0, in_order(entries).index(entry) + (-1 if action == "up" else 1))
    order.insert(at, entry)
    manifests.change(home, entry, enabled=True)
    for number, each in enumerate(order):
        manifests.change(home, each, order=number)


class Texts:
    def __init__(self, home: Home, project: str | None, forced: Forced, note: Callable[[str], None]) -> None:
        self._note = note
        self.source = cache(self._strongest)
        self.set = self._chosen_set(manifests.scan(SETS, home, None), forced)
        folders = {f"set {self.set.name}": self.set.folder} if self.set else {}  # Weakest first.
        if forced.set != "default":
            folders["home"] = home.path("prompts")
            if project:
                folders["project"] = f"{project}/.crystal/prompts"
        self._folders = {origin: folder for origin, folder in folders.items() if os.path.isdir(folder)}
        entries = manifests.scan(ATTACHMENTS, home, project) if forced.attach else []
        self.attachments = in_order(list(manifests.usable(ATTACHMENTS, entries, note)))
        for name in forced.attachments:
            if (entry := manifests.find(ATTACHMENTS, entries, name)).problem:
                raise UserError(f"The prompt attachment {name} cannot be used. {entry.problem}")
            if entry not in self.attachments:
                self.attachments.append(entry)

    def _chosen_set(self, entries: list[ManifestEntry], forced: Forced) -> ManifestEntry | None:
        if forced.set:
            entry = None if forced.set == "default" else manifests.find(SETS, entries, forced.set)
            if entry and entry.problem:
                raise UserError(f"The prompt set {entry.name} cannot be used. {entry.problem}")
            return entry
        enabled = [entry for entry in manifests.usable(SETS, entries, self._note) if entry.enabled]
        if enabled[1:]:
            self._note(
                f"Several prompt sets are enabled, so none is used: {', '.join(e.name for e in enabled)}."
            )
        return enabled[0] if len(enabled) == 1 else None

    def _read(self, folder: str, name: str) -> str | None:
        try:
            found = manifests.text_in(folder, name)
        except UserError as error:
            self._note(f"Skipped a prompt. {error}")
            return None
        return found and found[1]

    def _strongest(self, name: str) -> Prompt:
        for origin, folder in reversed(self._folders.items()):
            if origin == "project" and name.startswith("review"):
                continue  # A project never writes its own reviewer's.
            if text := self._read(folder, name):
                return Prompt(origin, text)
        return Prompt("built-in", built_in(name))

    def attached(self, name: str) -> list[str]:
        allowed = [
            e for e in self.attachments if name in _ATTACHABLE and (e.source, name) != ("project", "review")
        ]
        return [text for entry in allowed if (text := self._read(entry.folder, name))]
