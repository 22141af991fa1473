"""Whether a file may be replaced. It may be the only copy, so what it alone holds is never given up."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from crystalcode.base.wording import some
from crystalcode.xtal import _files, _formats
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import Limits

if TYPE_CHECKING:
    from crystalcode.xtal._structure import Structure

_WAY_ON = "Nothing was written. Choose another name, or delete that file first if it is not needed."
_PICTURE = re.compile(
    rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|(?:\xef\xbb\xbf)?(?:\s|<[?!][^>]*>)*<svg\b", re.S
)
_PICTURE_HEAD_BYTES = 4096
# What a structure may have, and another structure or another format may lack.
_FEATURES: dict[str, Callable[[Structure], bool]] = {
    "frozen atoms": lambda s: any(site.frozen for site in s.sites),
    "species groups": lambda s: s.has_own_species,
    "open faces (pbc)": lambda s: not all(s.periodic),
    "displacement parameters": lambda s: any(site.u_iso or site.u_aniso for site in s.sites),
    "anisotropic displacements": lambda s: any(site.u_aniso for site in s.sites),
    "disorder groups": lambda s: any(site.group for site in s.sites),
    "charges": lambda s: any(site.charge for site in s.sites),
    "deuterium": lambda s: any(site.element == "D" for site in s.sites),
}


def _refusal(path: str, problem: str) -> XtalError:
    return XtalError("io", f"{path[:300]} {problem}. {_WAY_ON}")


def _has_content(path: str) -> bool:
    """Whether a regular file with content is there. Anything else is left for the write to refuse."""
    return os.path.isfile(path) and os.path.getsize(path) > 0


def check_picture(path: str) -> None:
    if _has_content(path) and not _PICTURE.match(_files.head(path, _PICTURE_HEAD_BYTES)):
        raise _refusal(path, "is not a picture, so a picture may not replace it")


def _existing(path: str, limits: Limits) -> tuple[bytes, Structure, str]:
    """The file's bytes, structure and format. It may have been saved in a format that belies its name."""
    try:
        data = _files.read(path, limits)
    except XtalError as error:
        raise _refusal(path, f"cannot be checked before it is replaced. {error.message[:-1]}") from None
    for filename in (os.path.basename(path), ""):
        with suppress(XtalError):
            return data, *_formats.read_with_format(data, None, filename, limits)
    raise _refusal(path, "is not a structure that can be read, so all that it holds would be lost")


def check_structure(path: str, limits: Limits, new: tuple[bytes, str] | None = None) -> None:
    """Refuses to replace a file that holds more than is read from it, or more than `new` does.

    `new` is the bytes and their format. Without it, this is the check that can come before the work.
    """
    if not _has_content(path):
        return
    limits = limits.quiet()
    data, old, format = _existing(path, limits)
    lost = list(old.unread)
    held = [name for name, has in _FEATURES.items() if has(old)]
    same_format = new and new[1].removeprefix("ext") == format.removeprefix("ext")
    if new and held and not lost and not (same_format and _is_own(data, old, format, limits)):
        written = _formats.read(*new, "", limits)
        lost = [name for name in held if not _FEATURES[name](written)]
    if lost:
        raise _refusal(path, f"holds what this save would drop: {some(lost)}")


def _is_own(data: bytes, s: Structure, format: str, limits: Limits) -> bool:
    """Whether the file is an earlier output: just what a save of its structure gives."""
    try:
        return _formats.write(s, format, "", limits)[0] == data
    except XtalError:
        return False
