"""Adds a point to an instruction file, and changes no byte that is there."""

from __future__ import annotations

import os
import re

from crystalcode.base import disk
from crystalcode.base.encoding import detect
from crystalcode.base.errors import UserError, reason
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.config.trust import project_root
from crystalcode.engine.library.instructions import MAX_RULE_CHARACTERS, Slot
from crystalcode.engine.library.sources import is_prose
from crystalcode.engine.workspace.fence import Fence, inside

_BULLET = r"[-*+]\s+"
_FILE_BYTES = 8 * MAX_RULE_CHARACTERS  # More than any file holds that has room for another point.


def _plain(text: str) -> str:
    """Its lines without bullets or spacing, each between two line breaks."""
    lines = (" ".join(re.sub(f"^{_BULLET}", "", line.strip()).split()) for line in text.split("\n"))
    return "\n" + "".join(f"{line}\n" for line in lines if line)


def holder(slots: list[Slot], text: str, is_project: bool) -> str:
    """The file of that side which says it already, if one does."""
    return next((s.path for s in slots if s.is_project == is_project and _plain(text) in _plain(s.text)), "")


def target(slots: list[Slot], is_project: bool) -> Slot:
    """The project's nearest file that is read, or the user's first. With none, the one to begin."""
    own = [slot for slot in slots if slot.is_project == is_project]
    read = [slot for slot in own if slot.path]
    shared = [slot for slot in read if slot.path.endswith("/.claude/CLAUDE.md")]
    if found := [slot for slot in read if not slot.is_extra] or shared:
        return found[-1] if is_project else found[0]
    if not own:
        raise UserError("This run reads no instructions of the project. Use /remember --user.")
    slot = next((slot for slot in own if slot.is_rule and is_project), own[0])
    # A new file would hide one that is there, and is only empty or unreadable for now.
    return slot._replace(path=next(filter(None, map(disk.spelled, slot.candidates)), slot.candidates[0]))


def add(fence: Fence, settings: Settings, slots: list[Slot], slot: Slot, text: str) -> None:
    """Adds the text to the slot's file as one point of a list. Raises UserError."""
    name, real = fence.shown(slot.path), os.path.realpath(slot.path)
    leaves = slot.is_project and not inside(real, project_root(settings.home, fence.workspace))
    if leaves or not is_prose(real) or fence.is_credential(real):
        raise UserError(f"{name} links to {real}, so nothing was added. Edit that file yourself.")
    point = "- " * (not re.match(_BULLET, text)) + re.sub(r"\n(?=.)", "\n  ", text)
    used = (
        sum(len(each.text) for each in slots if each.is_rule and not each.globs)
        if slot.is_rule
        else len(slot.text)
    )
    if used + len(point) + 2 > MAX_RULE_CHARACTERS:
        raise UserError(
            f"Instructions are cut at {MAX_RULE_CHARACTERS:,} characters, so nothing was added. "
            f"Shorten the text or {name}."
        )
    try:
        with settings.home.locked():
            old = disk.read_bytes(real, _FILE_BYTES) if os.path.exists(real) else b""
            if (encoding := detect(old, settings.file_encoding)) is None:
                raise UserError(f"{name} is not text, so nothing was added. Save it as UTF-8.")
            before = encoding.decode(old)
            line_end = (re.findall(r"\r\n|\r|\n", before) or ["\n"])[-1]
            gap = "\n" * bool(before and not before.endswith(("\n", "\r")))
            added = f"{gap}{point}\n".replace("\n", line_end).encode(encoding.codec)
            disk.make_folders(os.path.dirname(real), fence.workspace)
            disk.write_bytes(real, old + added)
    except OSError as error:
        raise UserError(f"Cannot add to {name}: {reason(error)}.") from None
    except UnicodeEncodeError:
        raise UserError(f"The encoding of {name} cannot hold that text. Convert the file to UTF-8.") from None
