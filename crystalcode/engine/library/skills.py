"""Skills: folders with a SKILL.md, which the model loads when a task calls for one."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from itertools import takewhile

from crystalcode.base import disk
from crystalcode.base.errors import reason
from crystalcode.base.record import Record
from crystalcode.engine.config.home import user_configuration, user_directory
from crystalcode.engine.config.trust import project_root
from crystalcode.engine.library.manifests import SLUG, listing
from crystalcode.engine.workspace.fence import Fence, inside

MAX_SKILL_BYTES = 256 * 1024
MAX_FRONT_MATTER_BYTES = 16 * 1024
MAX_SKILL_DESCRIPTION_CHARACTERS = 1024


class Skill(Record):
    name: str
    description: str
    path: str


def front_matter(text: str) -> tuple[dict[str, str], str]:
    """The top-level scalars of the YAML at the start, and the body. Raises ValueError if there is none."""
    lines = text.lstrip().split("\n")
    end = next((n for n, line in enumerate(lines) if n and line.rstrip() in ("---", "...")), 0)
    if lines[0].rstrip() != "---" or not end:
        raise ValueError("it does not start with front matter between two lines of ---")
    fields = {}
    for number, line in enumerate(lines[1:end], 2):
        if match := re.fullmatch(r"""["']?([\w-]+)["']? *:(.*)""", line):
            rest = (lines[n] for n in range(number, end))  # A slice for each field would be quadratic.
            more = takewhile(lambda following: following[:1] in ("", " ", "\t"), rest)
            fields[match[1].lower()] = _scalar(match[2].strip(), [part.strip() for part in more])
    return fields, "\n".join(lines[end + 1 :]).strip()


def _scalar(first: str, more: list[str]) -> str:
    if block := re.fullmatch(r"([>|])[-+\d]*( +#.*)?", first):
        return ("\n" if block[1] == "|" else " ").join(more).strip()
    whole = " ".join(filter(None, (first, *more)))
    if quoted := re.match(r'"((?:[^"\\]|\\.)*)"(?= *(#|$))', whole):
        return re.sub(r"\\(.)", lambda escape: {"n": "\n", "t": "\t"}.get(escape[1], escape[1]), quoted[1])
    if quoted := re.match(r"'((?:[^']|'')*)'(?= *(#|$))", whole):
        return quoted[1].replace("''", "'")
    return whole.partition(" #")[0].strip()


def _folders(fence: Fence, with_project: bool) -> list[tuple[str, str | None]]:
    """Where skills may be, weakest first. A project's come with the root that they must stay inside."""
    user, config = user_directory() or os.devnull, user_configuration()

    def under(base: str, *both: str) -> list[str]:
        return [
            f"{base}/.claude/skills",
            f"{base}/.agents/skills",
            *(f"{b}/{s}" for b in both for s in ("skill", "skills")),
        ]

    found: list[tuple[str, str | None]] = [
        (folder, None) for folder in under(user, f"{config}/opencode", f"{user}/.opencode", fence.home.root)
    ]
    if not with_project:
        return found
    root, folder = project_root(fence.home, fence.workspace), fence.workspace
    while True:
        found += [(each, root) for each in under(folder, f"{folder}/.opencode", f"{folder}/.crystal")]
        if folder == root:
            return found
        folder = os.path.dirname(folder)


def _skill(path: str) -> Skill:
    fields, _ = front_matter(disk.read_text(path, MAX_FRONT_MATTER_BYTES))
    names = (os.path.basename(os.path.dirname(path)), fields.get("name", ""))
    name = next((name for name in names if re.fullmatch(SLUG, name)), None)
    if name is None:
        raise ValueError("neither its folder nor its name is lower-case words joined by -")
    if not fields.get("description"):
        raise ValueError("its front matter has no description")
    return Skill(name, " ".join(fields["description"].split())[:MAX_SKILL_DESCRIPTION_CHARACTERS], path)


def discover(
    fence: Fence, with_project: bool, note: Callable[[str], None]
) -> tuple[dict[str, Skill], list[str]]:
    """The skills, and the real folders whose files may be read unasked."""
    skills: dict[str, Skill] = {}
    readable, seen = [], set()
    for folder, root in _folders(fence, with_project):
        names = listing(folder) if folder not in seen else []
        seen.add(folder)
        for path in filter(None, (disk.spelled(f"{folder}/{name}/SKILL.md") for name in names)):
            real = os.path.realpath(path)
            try:
                if fence.is_credential(real) or (root and not inside(real, root)):
                    raise ValueError(f"it links to {real}")
                skill = _skill(path)
            except (OSError, ValueError) as error:
                note(f"Skipped the skill {path}: {reason(error) if isinstance(error, OSError) else error}.")
                if not root or inside(real, root):  # Broken, it still replaces one of its name.
                    skills.pop(os.path.basename(os.path.dirname(path)), None)
                continue
            skills[skill.name] = skill
            places = map(os.path.realpath, (folder, os.path.dirname(path)))
            readable += [place for place in places if not root or inside(place, root)]
    return dict(sorted(skills.items())), list(dict.fromkeys(readable))
