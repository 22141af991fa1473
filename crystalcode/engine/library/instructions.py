"""The instruction files of the operator and the project, in the order that the model reads them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator

from crystalcode.base import disk
from crystalcode.base.errors import reason
from crystalcode.base.record import Record
from crystalcode.engine.config.home import user_configuration, user_directory
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.config.trust import project_root
from crystalcode.engine.workspace.fence import Fence, inside

MAX_RULE_CHARACTERS = 32_768
_MAX_FILE_BYTES = 4 * MAX_RULE_CHARACTERS + 8  # Enough to pass that limit in any encoding, with a BOM.
_PROJECT_RULES = ("AGENTS.md", "CLAUDE.md", "CONTEXT.md")


class Slot(Record):
    """A place for instructions. Of its candidates, the first that can be used is read."""

    candidates: tuple[str, ...]
    is_project: bool = False
    is_rule: bool = False  # Those share one limit.
    path: str = ""  # The one that is read, if any.
    text: str = ""


def _slots(workspace: str, root: str, settings: Settings, restricted: bool) -> Iterator[Slot]:
    def either(stem: str) -> tuple[str, str]:
        return f"{stem}.md", f"{stem}.txt"

    home = settings.home
    yield Slot(either(home.path("instructions")))
    if not restricted:
        yield Slot(either(f"{workspace}/.crystal/instructions"), is_project=True)
        yield Slot((f"{workspace}/.crystal.md",), is_project=True)
    if settings.global_rules:
        user = user_directory() or os.devnull
        others = (f"{user_configuration()}/opencode/AGENTS.md", f"{user}/.claude/CLAUDE.md")
        yield Slot((home.path("AGENTS.md"), home.path("CLAUDE.md"), *others), is_rule=True)
    if settings.project_rules:
        folder = root
        for name in ["", *filter(None, workspace[len(root) :].split("/"))]:
            folder = os.path.join(folder, name)
            yield Slot(tuple(os.path.join(folder, rule) for rule in _PROJECT_RULES), True, is_rule=True)


def is_prose(path: str) -> bool:
    return path.lower().endswith((".md", ".mdc", ".txt"))


def read(fence: Fence, settings: Settings, restricted: bool, note: Callable[[str], None]) -> list[Slot]:
    """Every slot, with the file that fills it."""
    root = project_root(settings.home, fence.workspace)
    seen: set[str] = set()

    def filled(slot: Slot) -> Slot:
        for path in filter(None, map(disk.spelled, slot.candidates)):
            real = os.path.realpath(path)
            if real in seen:
                break
            # A checkout could link its AGENTS.md to any file of the operator's, and have it sent.
            leaves = slot.is_project and not inside(real, root) and (restricted or not is_prose(real))
            if leaves or fence.is_credential(real) or (not is_prose(real) and fence.secret_at(real)):
                note(f"Skipped {path}: it links to {real}.")
                continue
            try:
                text = disk.read_text(path, _MAX_FILE_BYTES).strip()
            except OSError as error:
                note(f"Skipped {path}: {reason(error)}.")
                continue
            if text:
                seen.add(real)
                return slot._replace(path=path, text=text)
        return slot

    return [*map(filled, _slots(fence.workspace, root, settings, restricted))]


def gather(fence: Fence, settings: Settings, restricted: bool, note: Callable[[str], None]) -> str:
    found = [slot for slot in read(fence, settings, restricted, note) if slot.path]
    own, rules = (
        [(fence.shown(slot.path), slot.text) for slot in found if slot.is_rule == wanted]
        for wanted in (False, True)
    )
    files = [*(cut for file in own for cut in _within_limit([file], note)), *_within_limit(rules, note)]
    return "\n\n".join(f"## From {name}\n{text}" for name, text in files)


def _within_limit(files: list[tuple[str, str]], note: Callable[[str], None]) -> list[tuple[str, str]]:
    room, kept = MAX_RULE_CHARACTERS, []
    for name, text in files:
        if len(text) > room:
            note(f"{name} is cut short: instructions are limited to {MAX_RULE_CHARACTERS:,} characters.")
            start = text[:room].rpartition("\n")[0] or text[:room]
            text, room = f"{start}\n[The rest of this file is left out for length.]", 0
        else:
            room -= len(text)
        kept.append((name, text))
    return kept
