"""The instruction files of the operator and the project, in the order that the model reads them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from crystalcode.base import disk
from crystalcode.base.record import Record
from crystalcode.base.wording import some
from crystalcode.engine.config.home import user_configuration, user_directory
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.library import front_matter, imports, sources
from crystalcode.engine.library.sources import Skipped, is_prose
from crystalcode.engine.workspace.fence import Fence, inside

MAX_RULE_CHARACTERS = 32_768
MAX_IMPORT_HOPS = 4
MAX_IMPORTS = 100  # Through one file.
_MAX_FILE_BYTES = 4 * MAX_RULE_CHARACTERS + 8  # Enough to pass that limit in any encoding, with a BOM.
PROJECT_RULES = ("AGENTS.md", "CLAUDE.md", "CONTEXT.md")
_NAMED_WHEN_LEFT_OUT = 20


class Slot(Record):
    """A place for instructions. Of its candidates, the first that can be used is read."""

    candidates: tuple[str, ...]
    is_project: bool = False
    is_rule: bool = False  # Those share one limit.
    is_extra: bool = False  # It is read beside its folder's main file.
    base: str = ""  # For a file of `.claude/rules`, where its `paths` start.
    extends: str = ""  # It is read only if it imports this file.
    path: str = ""  # The one that is read, if any.
    text: str = ""
    globs: tuple[str, ...] = ()  # If there are any, it waits until work reaches a match.


class Part(Record):
    """A file as the model is given it."""

    name: str
    text: str


def _with_override(folder: str, *paths: str) -> tuple[str, ...]:
    override = os.path.join(folder, "AGENTS.override.md")
    return (override, *paths) if os.path.lexists(override) else paths


class Instructions:
    def __init__(
        self,
        fence: Fence,
        settings: Settings,
        restricted: bool,
        note: Callable[[str], None],
        skipped: Skipped,
    ) -> None:
        self.fence = fence
        self.root, self.folders = sources.project_folders(fence)
        self.skipped = skipped
        self._settings = settings
        self._restricted = restricted
        self._note = note

    @cached_property
    def slots(self) -> list[Slot]:
        """Every slot of the workspace and the folders above it, with the file that fills it."""
        own = [*map(self._filled, self._own_slots())]
        rules = self.folders if self._settings.project_rules else ()
        return own + [slot for folder in rules for slot in self.slots_in(folder)]

    def _own_slots(self) -> Iterator[Slot]:
        def either(stem: str) -> tuple[str, str]:
            return f"{stem}.md", f"{stem}.txt"

        home, workspace = self._settings.home, self.fence.workspace
        yield Slot(either(home.path("instructions")))
        if not self._restricted:
            yield Slot(either(f"{workspace}/.crystal/instructions"), is_project=True)
            yield Slot((f"{workspace}/.crystal.md",), is_project=True)
        if self._settings.global_rules:
            user = user_directory() or os.devnull
            codex = _with_override(f"{user}/.codex", f"{user}/.codex/AGENTS.md")
            others = (f"{user_configuration()}/opencode/AGENTS.md", f"{user}/.claude/CLAUDE.md", *codex)
            yield Slot((home.path("AGENTS.md"), home.path("CLAUDE.md"), *others), is_rule=True)
            for path in sources.markdown_files(f"{user}/.claude/rules", None, self.skipped):
                yield Slot((path,), is_rule=True, is_extra=True, base=workspace)

    def slots_in(self, folder: str) -> list[Slot]:
        """Those of one folder of the project, filled."""

        def extra(name: str) -> Slot:
            return Slot((os.path.join(folder, name),), is_project=True, is_rule=True, is_extra=True)

        paths = _with_override(folder, *(os.path.join(folder, name) for name in PROJECT_RULES))
        main, more = self._filled(Slot(paths, is_project=True, is_rule=True)), []
        if os.path.basename(main.path).lower().startswith("agents."):
            # Most often CLAUDE.md says the same. One that imports the other file is written to add to it.
            more.append(extra("CLAUDE.md")._replace(extends=main.path))
        if os.path.isdir(claude := os.path.join(folder, ".claude")) and not sources.is_users(folder):
            rules = sources.markdown_files(f"{claude}/rules", self.root, self.skipped)
            more += [extra(".claude/CLAUDE.md"), *(extra(path)._replace(base=folder) for path in rules)]
        return [main, *map(self._filled, [*more, extra("CLAUDE.local.md")])]

    def _filled(self, slot: Slot) -> Slot:
        for path in filter(None, map(disk.spelled, slot.candidates)):
            may_leave = not slot.is_project or (not self._restricted and is_prose(os.path.realpath(path)))
            try:
                sources.require_readable(self.fence, path, None if may_leave else self.root)
                text, globs = disk.read_text(path, _MAX_FILE_BYTES).strip(), None
                if slot.base:
                    fields, text = front_matter.split(text)
                    globs = fields.items("paths", ",")
            except (OSError, ValueError) as error:
                self.skipped.add("file", path, error)
                continue
            if slot.extends and os.path.realpath(slot.extends) not in map(
                os.path.realpath, _imported(path, text)
            ):
                break
            if text:
                return slot._replace(path=path, text=text, globs=globs or ())
        return slot

    def parts_of(self, slot: Slot, seen: set[str]) -> list[Part]:
        """A slot's file and all that it imports, less the real paths in `seen`, to which they are added."""
        if (real := os.path.realpath(slot.path)) in seen:
            return []
        seen.add(real)
        files = [(slot.path, imports.without_comments(slot.text), 0)]
        for importer, text, hops in files:
            for path in _imported(importer, text):
                is_there = os.path.isfile(path)
                # Any other word after @ is a person, a package or a decorator.
                if (real := os.path.realpath(path)) in seen or not (is_there or is_prose(path)):
                    continue
                try:
                    sources.require_readable(self.fence, path, self.root if slot.is_project else None)
                    if hops == MAX_IMPORT_HOPS or len(files) > MAX_IMPORTS:
                        raise ValueError(f"imports end at {MAX_IMPORT_HOPS} hops and {MAX_IMPORTS} files")
                    said = disk.read_text(real, _MAX_FILE_BYTES).strip()
                except (OSError, ValueError) as error:
                    self.skipped.add("import", path, error)
                    continue
                seen.add(real)
                files.append((real, imports.without_comments(said) if is_prose(real) else said, hops + 1))
        return [Part(self.fence.shown(path), text) for path, text, _ in files if text]

    @cached_property
    def at_the_start(self) -> tuple[list[list[Part]], set[str]]:
        """The parts of the system prompt, in groups that each share a limit, and their real paths."""
        seen: set[str] = set()
        read = [(slot, self.parts_of(slot, seen)) for slot in self.slots if slot.path and not slot.globs]
        self.skipped.report()
        rules = [part for slot, parts in read if slot.is_rule for part in parts]
        return [*(parts for slot, parts in read if not slot.is_rule), rules], seen

    @cached_property
    def text(self) -> str:
        return "\n\n".join(self.joined(group) for group in self.at_the_start[0] if group)

    def joined(self, parts: Sequence[Part], characters: int = MAX_RULE_CHARACTERS) -> str:
        """The parts under their headings, for as long as there is room."""
        room, kept = characters, []
        for number, (name, text) in enumerate(parts, 1):
            if len(text) <= room:
                room -= len(text)
                kept.append(heading(name) + text)
                continue
            start = text[:room].rpartition("\n")[0] or text[:room]
            rest = [part.name for part in parts[number:]]
            kept.append(f"{heading(name)}{start}\n[The rest of this file is left out for length.]")
            if rest:
                kept.append(f"[So are {some(rest, _NAMED_WHEN_LEFT_OUT)}. Read those that bear on the task.]")
            also = f", and {some(rest, 3)} left out" if rest else ""
            self._note(f"{name} is cut short{also}: instructions are limited to {characters:,} characters.")
            break
        return "\n\n".join(kept)

    def covers(self, path: str) -> bool:
        """Whether the folders on the way to a path may add instructions."""
        return self._settings.project_rules and inside(path, self.root)


def heading(name: str) -> str:
    return f"## From {name}\n"


def _imported(path: str, text: str) -> Iterator[str]:
    folder = os.path.dirname(os.path.realpath(path))
    for name in imports.named_in(text):
        yield os.path.normpath(os.path.join(folder, os.path.expanduser(name) if name[:2] == "~/" else name))
