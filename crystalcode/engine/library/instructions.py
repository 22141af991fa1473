"""The instruction files of the operator and the project, in the order that the model reads them."""

from __future__ import annotations

import os
from collections.abc import Callable

from crystalcode.base import disk
from crystalcode.base.errors import reason
from crystalcode.engine.config.home import user_configuration, user_directory
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.config.trust import project_root
from crystalcode.engine.workspace.fence import Fence, inside

MAX_RULE_CHARACTERS = 32_768
_MAX_FILE_BYTES = 4 * MAX_RULE_CHARACTERS + 8  # Enough to pass that limit in any encoding, with a BOM.
_PROJECT_RULES = ("AGENTS.md", "CLAUDE.md", "CONTEXT.md")


def gather(fence: Fence, settings: Settings, restricted: bool, note: Callable[[str], None]) -> str:
    workspace, home = fence.workspace, settings.home
    root = project_root(home, workspace)
    seen: set[str] = set()

    def first(*candidates: str, project: bool = False) -> list[tuple[str, str]]:
        """The name and text of the first that can be used, or nothing."""
        for path in filter(None, map(disk.spelled, candidates)):
            real = os.path.realpath(path)
            if real in seen:
                return []
            # A checkout could link its AGENTS.md to any file of the operator's, and have it sent.
            is_prose = real.lower().endswith((".md", ".mdc", ".txt"))
            leaves = project and not inside(real, root) and (restricted or not is_prose)
            if leaves or fence.is_credential(real) or (not is_prose and fence.secret_at(real)):
                note(f"Skipped {path}: it links to {real}.")
                continue
            try:
                text = disk.read_text(path, _MAX_FILE_BYTES).strip()
            except OSError as error:
                note(f"Skipped {path}: {reason(error)}.")
                continue
            if text:
                seen.add(real)
                return [(fence.shown(path), text)]
        return []

    def either(stem: str) -> tuple[str, str]:
        return f"{stem}.md", f"{stem}.txt"

    own = first(*either(home.path("instructions")))
    if not restricted:
        own += first(*either(f"{workspace}/.crystal/instructions"), project=True)
        own += first(f"{workspace}/.crystal.md", project=True)
    rules = []
    if settings.global_rules:
        user = user_directory() or os.devnull
        others = (f"{user_configuration()}/opencode/AGENTS.md", f"{user}/.claude/CLAUDE.md")
        rules += first(home.path("AGENTS.md"), home.path("CLAUDE.md"), *others)
    if settings.project_rules:
        folder = root
        for name in ["", *filter(None, workspace[len(root) :].split("/"))]:
            folder = os.path.join(folder, name)
            rules += first(*(os.path.join(folder, rule) for rule in _PROJECT_RULES), project=True)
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
