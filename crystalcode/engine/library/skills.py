"""Skills and commands: Markdown files that the user starts as `/name`. The model may load skills too."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Literal

from crystalcode.base import disk, values
from crystalcode.base.wording import printable
from crystalcode.engine.config.home import user_configuration, user_directory
from crystalcode.engine.library import front_matter, imports, sources
from crystalcode.engine.library.manifests import SLUG, listing
from crystalcode.engine.library.sources import Skipped
from crystalcode.engine.workspace.fence import Fence, inside

MAX_SKILL_BYTES = 256 * 1024
MAX_SKILL_DESCRIPTION_CHARACTERS = 1024
INLINE = r"(?<!\S)!`(?P<inline>[^`]+)`|^[ \t]*```![ \t]*\n(?P<block>[^`]+)```"
_NAME = rf"\w[\w.:-]{{0,{2 * values.MAX_NAME_CHARACTERS}}}"
_USED = """name description when_to_use disable-model-invocation user-invocable argument-hint arguments
allowed-tools"""
_ONLY_DESCRIBING = "license metadata version author compatibility tags category"
Dialect = Literal["claude", "opencode", "codex"]


class Skill:
    """A skill or a command. Making one raises OSError or ValueError."""

    def __init__(self, path: str, name: str, is_project: bool, dialect: Dialect = "claude") -> None:
        """Without a name it is a skill, which is named after its folder."""
        self.fields, self.body = front_matter.read(path, MAX_SKILL_BYTES)
        self.path = path
        self.is_project = is_project
        self.dialect = dialect
        self.is_command = bool(name)
        self.name = self._checked(name)
        if not (self.body or self.description):
            raise ValueError("it is empty")
        self.is_for_user = self.fields.flag("user-invocable", True)
        is_manual = self.fields.flag("disable-model-invocation", False)
        self.is_for_model = not (is_manual or self.is_command or _is_manual_in_codex(os.path.dirname(path)))

    def _checked(self, name: str) -> str:
        names = [name] if name else [os.path.basename(os.path.dirname(self.path)), self.fields.text("name")]
        loose = (re.sub(r"\s+", "-", each.lower()) for each in names)
        found = next((n for n in names if re.fullmatch(SLUG, n)), None)
        if not (found := found or next((n for n in loose if re.fullmatch(_NAME, n)), None)):
            raise ValueError("its name must be short, and made of letters, digits, _, . and -")
        return found

    @cached_property
    def arguments(self) -> list[str]:
        """The names of its positions. Some files describe each one, in a map or in a list of maps."""
        described = re.findall(r"(?:^|- )name: *[\"']?([\w-]+)", self.fields.text("arguments"))
        return described or [
            *(self.fields.nested("arguments").written.values() or self.fields.items("arguments") or ())
        ]

    @cached_property
    def hint(self) -> str:
        written, names = self.fields.text("argument-hint"), self.arguments
        return " ".join(printable(written or " ".join(f"[{name}]" for name in names)).split())

    @cached_property
    def allowed_tools(self) -> tuple[str, ...]:
        """The rules that it asks to have allowed for its turn."""
        return self.fields.items("allowed-tools") or ()

    @cached_property
    def description(self) -> str:
        said = self.fields.text("description") or _first_paragraph(self.body)
        said = " ".join(printable(f"{said} {self.fields.text('when_to_use')}").split())
        return said[:MAX_SKILL_DESCRIPTION_CHARACTERS]

    @cached_property
    def inline(self) -> tuple[str, ...]:
        """The shell lines whose output becomes part of it."""
        if self.dialect == "codex" or not ("!`" in self.body or "```!" in self.body):
            return ()
        return tuple((found[1] or found[2]).strip() for found in re.finditer(INLINE, self.body, re.M))

    @property
    def unsupported(self) -> list[str]:
        return self.fields.besides(*_USED.split(), *_ONLY_DESCRIBING.split())

    def as_it_is_now(self, fence: Fence) -> Skill:
        """Reads the file again, since it may have been edited. Raises OSError or ValueError."""
        sources.require_readable(
            fence, self.path, sources.project_folders(fence)[0] if self.is_project else None
        )
        return Skill(self.path, self.name * self.is_command, self.is_project, self.dialect)


def _first_paragraph(body: str) -> str:
    return imports.without_comments(body).partition("\n\n")[0].lstrip("# ")


def _is_manual_in_codex(folder: str) -> bool:
    if not os.path.isfile(path := f"{folder}/agents/openai.yaml"):
        return False
    fields = front_matter.Fields(disk.read_text(path, front_matter.MAX_FRONT_MATTER_BYTES).split("\n"))
    return not fields.nested("policy").flag("allow_implicit_invocation", True)


def _skill_folders(fence: Fence, with_project: bool) -> Iterator[tuple[str, str | None]]:
    """Where skills may be, weakest first. A project's come with the root that they must stay inside."""
    user, config = user_directory() or os.devnull, user_configuration()

    def under(base: str, *both: str) -> list[str]:
        return [
            *(f"{base}/{agent}/skills" for agent in (".codex", ".claude", ".agents")),
            *(f"{b}/{s}" for b in both for s in ("skill", "skills")),
        ]

    yield from (
        (each, None) for each in under(user, f"{config}/opencode", f"{user}/.opencode", fence.home.root)
    )
    root, folders = sources.project_folders(fence)
    for folder in reversed(folders) if with_project else ():
        yield from ((each, root) for each in under(folder, f"{folder}/.opencode", f"{folder}/.crystal"))


def discover(fence: Fence, with_project: bool, skipped: Skipped) -> tuple[dict[str, Skill], list[str]]:
    """The skills, and the real folders whose files may be read unasked."""
    skills: dict[str, Skill] = {}
    readable, seen = [], set()
    for folder, root in _skill_folders(fence, with_project):
        names = listing(folder) if folder not in seen else []
        seen.add(folder)
        for path in filter(None, (disk.spelled(f"{folder}/{name}/SKILL.md") for name in names)):
            try:
                sources.require_readable(fence, path, root)
                skill = Skill(path, "", bool(root))
            except (OSError, ValueError) as error:
                skipped.add("skill", path, error)
                # Broken, it still replaces its namesake.
                if not root or inside(os.path.realpath(path), root):
                    skills.pop(os.path.basename(os.path.dirname(path)), None)
                continue
            skills[skill.name] = skill
            places = map(os.path.realpath, (folder, os.path.dirname(path)))
            readable += [place for place in places if not root or inside(place, root)]
    skipped.report()
    return dict(sorted(skills.items())), list(dict.fromkeys(readable))


def _command_folders(fence: Fence, with_project: bool) -> Iterator[tuple[str, str | None, Dialect]]:
    """Where commands may be, strongest first."""
    user = user_directory() or os.devnull

    def under(
        ours: str, claude: str, opencode: str, root: str | None
    ) -> Iterator[tuple[str, str | None, Dialect]]:
        yield from ((f"{base}/commands", root, "claude") for base in (ours, claude))
        yield from ((f"{opencode}/{name}", root, "opencode") for name in ("commands", "command"))

    yield from under(fence.home.root, f"{user}/.claude", f"{user_configuration()}/opencode", None)
    yield f"{user}/.codex/prompts", None, "codex"
    root, folders = sources.project_folders(fence)
    for folder in reversed(folders) if with_project else ():
        yield from under(f"{folder}/.crystal", f"{folder}/.claude", f"{folder}/.opencode", root)


def commands(fence: Fence, with_project: bool, skipped: Skipped) -> dict[str, Skill]:
    """The command files by name. That of `git/sync.md` is `git:sync`."""
    found: dict[str, Skill] = {}
    seen = set()
    for folder, root, dialect in _command_folders(fence, with_project):
        for path in sources.markdown_files(folder, root, skipped) if folder not in seen else ():
            try:
                sources.require_readable(fence, path, root)
                command = Skill(
                    path, path[len(folder) + 1 : -len(".md")].replace("/", ":"), bool(root), dialect
                )
                found.setdefault(command.name, command)
            except (OSError, ValueError) as error:
                skipped.add("command", path, error)
        seen.add(folder)
    skipped.report()
    return found
