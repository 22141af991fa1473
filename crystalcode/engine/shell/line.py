"""Splits a shell line into simple commands, exactly as bash would, or not at all.

It knows words, quotes, globs, lists, pipes and redirections. Whatever else bash would expand or
interpret makes the line unparsed, and a line that is unparsed asks.
"""

from __future__ import annotations

import re

from crystalcode.base.record import Record

MAX_CHARACTERS = 10_000
_BARE = r"""[^ \t\n|&;<>()'"\\$`]"""
_QUOTED_DOLLAR = r"""\$(?=["\s|)/.,:;^+%&<>=~\]}]|\\[^\n])"""  # Before these it expands nothing.
_PIECE = rf"""'[^']*'|"(?:[^"\\$`]|\\[^\n]|{_QUOTED_DOLLAR})*"|\\[^\n]|{_BARE}|\$(?=[ \t\n|;&]|\Z)"""
_TOKEN = re.compile(
    r"(?:[ \t](?:\\\n)?)+(?:#[^\n]*)?|(?<![^\n;])#[^\n]*"
    r"|(?P<redirection>[012]?(?:>>|>&|>|<(?![<>&]))|&>>?)"
    r"|(?P<operator>&&|\|\||[|&;\n])"
    rf"|(?P<word>(?:{_PIECE})+)"
)
_RESERVED = re.compile(
    r"[!{}]|\[\[|\]\]|case|coproc|do|done|elif|else|esac|fi|for|function|if|in|select|then|time|until|while"
)
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")


class Word(Record):
    text: str
    pattern: str = ""  # For `glob`, if the shell would match it against file names.


class Part(Record):
    words: tuple[Word, ...]
    inputs: tuple[str, ...] = ()  # Files that it is redirected from,
    outputs: tuple[str, ...] = ()  # and to.
    ends: tuple[int, ...] = ()  # Where in the line each word ends.
    is_piped: bool = False  # Its output goes to the next part.

    @property
    def texts(self) -> list[str]:
        return [word.text for word in self.words]


def _word(source: str) -> Word | None:
    text = pattern = bare = ""
    for piece in re.findall(_PIECE, source):
        if len(piece) == 1:
            text, pattern, bare = text + piece, pattern + piece, bare + piece
            continue
        literal = piece[1] if piece[0] == "\\" else piece[1:-1]
        if piece[0] == '"':
            literal = re.sub(r'\\([\\$`"])', r"\1", literal)
        text, pattern, bare = text + literal, pattern + re.sub(r"[*?[]", r"[\g<0>]", literal), bare + "'"
    if re.search(r"^#|(^|[=:])~", bare) or ("{" in bare and re.search(r",|\.\.", text)):
        return None
    return Word(text, pattern if re.search(r"[*?[]", bare) and source != "[" else "")


def parse(line: str) -> list[Part] | None:
    if len(line) > MAX_CHARACTERS or _CONTROLS.search(line) or line.endswith("\\"):
        return None
    parts: list[Part] = []
    part, at, redirection, continued = Part(()), 0, "", False
    line += "\n"
    while at < len(line):
        if not (token := _TOKEN.match(line, at)):
            return None
        at, source = token.end(), token[0]
        if token.lastgroup == "word":
            # Right before a redirection, a word may name a descriptor.
            if (word := _word(source)) is None or (line[at] in "<>" and re.fullmatch(r"\d+|\{.*", source)):
                return None
            if redirection:
                if (redirected := _redirected(part, redirection, word)) is None:
                    return None
                part, redirection = redirected, ""
            elif not part.words and (_RESERVED.fullmatch(source) or word.pattern or "=" in source):
                return None
            else:
                part = part._replace(words=(*part.words, word), ends=(*part.ends, at))
        elif token.lastgroup and redirection:
            return None
        elif token.lastgroup == "redirection":
            if not part.words:
                return None
            redirection = source
        elif token.lastgroup == "operator":
            if part.words:
                parts.append(part._replace(is_piped=source == "|"))
                part, continued = Part(()), source in ("&&", "||", "|")
            elif source != "\n":
                return None
            if source in ("|", ";") and line[at] == "&":  # Bash has the operators |& and ;& too.
                return None
    return parts if parts and not continued else None


def _redirected(part: Part, redirection: str, target: Word) -> Part | None:
    if target.pattern or target.text.startswith(("/dev/tcp/", "/dev/udp/")):
        return None
    if redirection.endswith("&"):
        return part if target.text in ("1", "2") else None
    if target.text == "/dev/null":
        return part
    if redirection.endswith("<"):
        return part._replace(inputs=(*part.inputs, target.text))
    return part._replace(outputs=(*part.outputs, target.text))
