"""A CIF's text as gemmi's document, past the slips of hand-written files that do not touch the structure."""

from __future__ import annotations

import re
from typing import Any

from gemmi import cif

from crystalcode.base.wording import some
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import Limits

# A text field, a comment or a quotation; else a bare word.
_TOKEN = re.compile(r"""(?m)(^;(?s:.*?)(?:\n;|\Z)|#.*|'.*?(?:'(?=\s)|$)|".*?(?:"(?=\s)|$))|\S+""")
# A loop's heading or a tag, and the lines up to the next of either.
_ITEM = re.compile(
    r"(?im)^[ \t]*(?:loop_(?:\s+_\S+)*|_\S+).*"
    r"(?:\n;(?s:.*?)(?:\n;.*|\Z)|\n(?![ \t]*(?:_|loop_|data_|save_)).*)*"
)
_OPERATIONS = r"_space_group_symop|_symmetry_equiv"
_NEEDED = rf"(?i)(?<!\S)(?:_cell[_.](?:length|angle)|_atom_site[_.]|_atom_type[_.]oxidation|{_OPERATIONS}"
_GROUP_NAMES = r"|_space_group[_.](?:name|it)|_symmetry[_.](?:space|int)"

# A symbol or a formula that lacks its quotes, such as P 1 throughout the CoRE MOF database.
_BARE_WORDS = re.compile(
    r"(?im)^([ \t]*_\S*(?:_name_h-m\S*|_name_hall|formula_sum)[ \t]+)"
    r"([-\w][-\w/:.()]*(?:[ \t]+[-\w/:.()]+)+)(?=[ \t\r]*$)"
)


def _quoted(text: str) -> str:
    """The grammar is ASCII, so a name with an accent needs quotes that its author seldom gave it."""
    if text.isascii():
        return text

    def mend(found: re.Match[str]) -> str:
        word = found[0]
        if word.isascii() or found[1]:
            return word
        if word.lower().startswith(("data_", "_")):
            return word.encode("ascii", "replace").decode()
        return str(cif.quote(word + " "))

    return _TOKEN.sub(mend, text)


def has_comments(text: str) -> bool:
    """Whether a comment says anything, beyond a rule of dashes or the CIF version."""
    marks = re.finditer(r"(?m)^;(?s:.*?)(?:\n;|\Z)|(?<!\S)(?:(#.*)|'.*?'(?!\S)|\".*?\"(?!\S)|['\"].*)", text)
    return "#" in text and any(re.search(r"\w", m[1] or "") and not m[1].startswith("#\\#CIF") for m in marks)


def _parsed(text: str) -> Any:
    headless = not re.search(r"(?im)^[ \t]*data_", text)
    try:
        return cif.read_string("data_ " * headless + _quoted(text) + "\n", check_level=0)
    except (RuntimeError, ValueError) as error:
        found = re.match(r"\w+:(\d+)\S*:? ?(.*)", str(error), re.S)
        where = f"line {found[1]}: {found[2][:200]}" if found else str(error)[:200]
        raise XtalError(
            "invalid_input", f"The CIF is broken at {where}. Mend it or export it again."
        ) from None


def document(text: str, limits: Limits) -> tuple[Any, list[str]]:
    """The document, and the tags that were left out of it for a broken quote."""
    try:
        return _parsed(text), []
    except XtalError:
        text = _BARE_WORDS.sub(r"\1'\2'", text)
    needed = re.compile(_NEEDED + ("" if re.search(f"(?i){_OPERATIONS}", text) else _GROUP_NAMES) + ")")
    skipped: list[str] = []

    def if_sound(found: re.Match[str]) -> str:
        item = found[0]
        if re.search("['\"]", item) and not needed.search(item):
            try:
                _parsed(item)
            except XtalError:
                skipped.append(next((word[:80] for word in item.split() if word[0] == "_"), "loop_"))
                return "\n" * item.count("\n")  # Later faults keep their line numbers.
        return item

    mended = _parsed(_ITEM.sub(if_sound, text))
    if skipped:
        limits.warnings.append(
            f"A quote is broken in {some(skipped)}, which the structure does not need. Skipped."
        )
    return mended, skipped
