"""Fills in the text of a skill or command, in one pass, so that nothing that is put in is read again."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping

from crystalcode.base.record import Record
from crystalcode.engine.library.skills import INLINE, Skill

_PLACEHOLDER = (
    r"(?P<escape>\\)?\$(?:ARGUMENTS\[(?P<index>\d{1,4})\]|(?P<digits>\d{1,4})(?!\w)"
    r"|\{(?P<variable>CLAUDE_\w+)\}|(?P<name>[A-Za-z_]\w*(?:-\w+)*))"
)
_WORD = r"""(?:"(?:[^"\\]|\\.)*"|(?<!\w)'[^']*'|\\.|\S)+"""
_QUOTING = r""""((?:[^"\\]|\\.)*)"|(?<!\w)'([^']*)'|\\([\s"'\\])"""
# Where a line has one of these, we cannot tell how the shell would read a quoted value.
_INTRICATE = (
    r"\$[({'\[]|<<|\(\(|\[\[|\\|#|\b(eval|ssh|xargs|(ba|da|k|z)?sh|python[\d.]*|node|perl|ruby|awk)\s"
)


class Inline(Record):
    """A shell line whose output takes its place."""

    command: str
    written: str


def words_in(typed: str) -> list[str]:
    """Splits as a shell does, but an apostrophe or a quote without its partner is only a character."""

    def bare(quoted: re.Match[str]) -> str:
        return re.sub(r'\\(["\\])', r"\1", quoted[1]) if quoted[1] else quoted[2] or quoted[3] or ""

    return [re.sub(_QUOTING, bare, word) for word in re.findall(_WORD, typed)]


class Expansion:
    def __init__(self, skill: Skill, typed: str | None, variables: Mapping[str, str]) -> None:
        """With None for `typed`, the placeholders of arguments stay as they are written."""
        self._skill = skill
        self._typed = typed
        self._variables = variables
        self._words = words = words_in(typed or "")
        self._is_used = False
        names = enumerate(skill.arguments)
        self._named = {name: "".join(words[at : at + 1]) for at, name in names}
        if skill.dialect == "codex":
            self._named |= dict(word.split("=", 1) for word in words if re.match(r"[A-Z]\w*=", word))
        self._named["ARGUMENTS"] = typed or ""

    def _value(self, found: re.Match[str]) -> tuple[str, str] | None:
        """What a placeholder stands for and the text that was matched beyond it, or None if it is none."""
        if found["variable"]:
            return (self._variables[found["variable"]], "") if found["variable"] in self._variables else None
        if self._typed is None:
            return None
        if name := found["name"]:
            known = name if name in self._named else name.partition("-")[0]
            value = (self._named[known], name[len(known) :]) if known in self._named else None
        else:
            at = int(found["index"] or found["digits"]) - (
                self._skill.dialect != "claude" and not found["index"]
            )
            value = (self._words[at], "") if 0 <= at < len(self._words) else None
        self._is_used |= bool(value and not found["escape"])
        return value

    def text(self, written: str) -> str:
        def filled(found: re.Match[str]) -> str:
            value = self._value(found)
            if found["escape"]:
                return found[0][1:] if value or found["digits"] or found["index"] else found[0]
            return "".join(value) if value else found[0]

        return re.sub(_PLACEHOLDER, filled, written)

    def _line(self, written: str) -> str:
        """A value becomes one word, or part of one, and never the shell's syntax. Raises ValueError."""

        def filled(found: re.Match[str]) -> str:
            quote = re.sub(
                r"""\\.|"(?:[^"\\]|\\.)*"|'[^']*'|(["']).*|.""", r"\1", written[: found.start()], flags=re.S
            )
            is_awks = quote == "'" and found["digits"] and "awk" in written
            if found["escape"] or is_awks or not (value := self._value(found)):
                return found[0]
            if re.fullmatch(r"[\w@%+=:,./-]*", value[0]):
                return "".join(value)
            if not found["variable"] and re.search(_INTRICATE, re.sub(r"\$\{CLAUDE_\w+\}", "", written)):
                raise ValueError(
                    f"its command `{written}` could take the argument for code. "
                    "Use only letters, digits and @%+=:,./-_ in it"
                )
            return f"{quote}{shlex.quote(value[0])}{quote}{value[1]}"

        return re.sub(_PLACEHOLDER, filled, written)

    def pieces(self) -> list[str | Inline]:
        """The body with the arguments in it, and its shell lines between. Raises ValueError."""
        body, start = self._skill.body, 0
        pieces: list[str | Inline] = []
        for found in re.finditer(INLINE, body, re.M) if self._skill.inline else ():
            line = self._line((found["inline"] or found["block"]).strip())
            pieces += [self.text(body[start : found.start()]), Inline(line, found[0])]
            start = found.end()
        pieces.append(self.text(body[start:]))
        return [*pieces, f"\n\nARGUMENTS: {self._typed}"] if self._typed and not self._is_used else pieces
