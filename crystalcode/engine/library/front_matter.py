"""The YAML at the start of a skill, command, agent or rule.

Much of it is not valid YAML, such as `argument-hint: [a] [b]` or a description with colons. So the text is
only cut into fields, and each is decoded when it is asked for, as the kind of value that the caller expects.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from crystalcode.base import disk

MAX_FRONT_MATTER_BYTES = 16 * 1024
_KEY = r"""["']?(\w[\w.-]*)["']?[ \t]*:(?!//)(.*)"""
# A description's examples are often not indented, and these of their lines look like fields.
_DIALOGUE = ("Context", "Example", "Examples", "User", "user", "Assistant", "assistant")
_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^']|'')*'"""
_COMMENT = r"(?:^|(?<=\s))#(?!\d).*"  # Whoever writes `fixes #12` means no comment.
_ESCAPE = r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|.)"
_ESCAPED = dict(zip('0abt\tnvfre "/\\N_LP', '\0\a\b\t\t\n\v\f\r\x1b "/\\\x85\xa0\u2028\u2029', strict=True))
_FLAGS = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0"), False),
}


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _is_blank(line: str) -> bool:
    return line.lstrip()[:1] in ("", "#")


def _folded(text: str) -> str:
    """A line break becomes a space, and an empty line a line break."""
    joined = "\n".join(line.strip() for line in text.split("\n"))
    return re.sub(r"\n(\n*)", lambda breaks: breaks[1] or " ", joined)


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code[1:], 16)) if code[1:] else _ESCAPED.get(code, escape[0])


def _block(header: str, lines: Sequence[str]) -> str:
    stated = header.strip(">|+-")[:1]
    depth = int(stated) if stated.isdigit() else next((_indent(line) for line in lines if line.strip()), 0)
    own = (line for line in lines if _indent(line) >= depth or not line.lstrip().startswith("#"))
    text = "\n".join(line[min(depth, _indent(line)) :] for line in own)
    if header[0] == ">":
        text = re.sub(r"(?m)^(\S.*)\n(\n*)(?=\S)", lambda line: line[1] + (line[2] or " "), text)
    return text.strip()


def _scalar(lines: Sequence[str]) -> str:
    if block := re.fullmatch(r"([>|][-+0-9]{0,2})(\s+#.*)?", lines[0].strip()):
        return _block(block[1], lines[1:])
    whole = "\n".join(lines).strip()
    quoted = re.match(_QUOTED, whole, re.S)
    if not quoted or not all(map(_is_blank, whole[quoted.end() :].split("\n"))):
        kept = (line for line in whole.split("\n") if not line.lstrip().startswith("#"))
        plain = _folded(re.sub(_COMMENT, "", "\n".join(kept)).strip())
        return "" if plain in ("~", "null") else plain
    inner = quoted[0][1:-1]
    if whole[0] == "'":
        return _folded(inner).replace("''", "'")
    joined = re.sub(r"(?s)\\(\n[ \t]*|.)", lambda escape: escape[0] * (escape[1][0] != "\n"), inner)
    text = re.sub(_ESCAPE, _unescaped, _folded(f"|{joined}|")[1:-1])  # The bars keep its outer spaces.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # An emoji is two escapes.


def _pieces(text: str, separators: str) -> Iterator[str]:
    """Splits outside quotes and brackets, and drops comments."""
    piece, depth = "", 0
    for token in re.findall(rf"(?<![^\s,\[{{])(?:{_QUOTED})|(?<!\S)#(?!\d)[^\n]*|.", text, re.S):
        depth = max(0, depth + (token in ("(", "[", "{")) - (token in (")", "]", "}")))
        if not depth and token in separators:
            yield piece.strip()
            piece = ""
        elif token == "#" or token[0] != "#":
            piece += token
    yield piece.strip()


class Fields:
    """A YAML map. Its keys are found in any letter case, and `_` and `-` in them count for nothing."""

    def __init__(self, lines: Sequence[str] = ()) -> None:
        self.written: dict[str, str] = {}  # Each key as the file spells it.
        self._lines: dict[str, list[str]] = {}
        depth = next((_indent(line) for line in lines if not _is_blank(line)), 0)
        key, match = "", re.compile(_KEY, re.S).fullmatch
        for line in lines:
            own = line[min(depth, _indent(line)) :]
            field = None if line[depth : depth + 1].isspace() else match(own)
            if field and not (key == "description" and field[1] in _DIALOGUE):
                key = self._plain(field[1])
                self.written[key], self._lines[key] = field[1], [field[2]]
            elif key:
                self._lines[key].append(own)

    @staticmethod
    def _plain(key: str) -> str:
        return key.lower().replace("-", "").replace("_", "")

    def besides(self, *known: str) -> list[str]:
        """The other keys, as they are written."""
        plain = set(map(self._plain, known))
        return [written for key, written in self.written.items() if key not in plain]

    def text(self, key: str) -> str:
        lines = self._lines.get(self._plain(key))
        return _scalar(lines) if lines else ""

    def flag(self, key: str, default: bool) -> bool:
        """Raises ValueError for what is neither true nor false."""
        if not (text := self.text(key).lower()):
            return default
        if text not in _FLAGS:
            raise ValueError(f"its {key} must be true or false")
        return _FLAGS[text]

    def items(self, key: str, separators: str = ", \t\n\xa0") -> tuple[str, ...] | None:
        """A list, or a text that is split at `separators`. None if there is no value."""
        lines = [line.strip() for line in self._lines.get(self._plain(key), ()) if not _is_blank(line)]
        if not lines:
            return None
        if lines[0].startswith("["):
            whole = next(_pieces("\n".join(lines), ""))
            entries = [_scalar([piece]) for piece in _pieces(whole[1:].removesuffix("]"), ",")]
        elif re.match(r"-(\s|$)", lines[0]):
            entries = [_scalar(entry.split("\n")) for entry in re.split(r"(?m)^-(?!\S)", "\n".join(lines))]
        elif re.match(rf"(?:{_QUOTED})\s*,", lines[0]):  # A list without its brackets.
            entries = [_scalar([piece]) for piece in _pieces("\n".join(lines), ",")]
        else:
            entries = [self.text(key)]
        return tuple(piece for entry in entries for piece in _pieces(entry, separators) if piece)

    def nested(self, key: str) -> Fields:
        """The map under a key. It is empty if the value is no map."""
        first, *rest = self._lines.get(self._plain(key), [""])
        if first.lstrip().startswith("{"):
            whole = next(_pieces("\n".join([first, *rest]), ""))
            return Fields([*_pieces(whole[1:].removesuffix("}"), ",")])
        is_map = _is_blank(first) and not any(line.lstrip().startswith("- ") for line in rest[:1])
        return Fields(rest if is_map else ())


def split(text: str) -> tuple[Fields, str]:
    """The fields, of which there may be none, and the body. Raises ValueError if the fields never end."""
    text = text.lstrip()
    if not (start := re.match(r"---[ \t]*\n", text)):
        return Fields(), text.strip()
    end = re.compile(r"^(---|\.\.\.)[ \t]*$", re.M).search(text, start.end(), MAX_FRONT_MATTER_BYTES)
    if not end:
        raise ValueError(f"no line of --- ends its front matter within {MAX_FRONT_MATTER_BYTES >> 10} KiB")
    return Fields(text[start.end() : end.start()].split("\n")), text[end.end() :].strip()


def read(path: str, max_bytes: int) -> tuple[Fields, str]:
    """Splits the start of a file. Raises OSError or ValueError."""
    return split(disk.read_text(path, max_bytes))
