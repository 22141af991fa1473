"""A path becomes text of a known format, or is refused."""

from __future__ import annotations

import codecs
import errno
import os
import re
from typing import NamedTuple

from crystalcode.api import ToolError
from crystalcode.base import disk
from crystalcode.base.encoding import text_of
from crystalcode.query._limits import FILE_BYTES, HEAD_BYTES, OTHER_TOOLS

_XML = "xml csproj props targets vbproj fsproj plist svg xaml resx config"
_BY_EXTENSION = {".json": "json", ".jsonc": "json", ".yaml": "yaml", ".yml": "yaml"} | {
    f".{extension}": "xml" for extension in _XML.split()
}
_BY_CONTENT = {
    "xml": r"\s*<",
    "json": r'\s*(?:[{\["]|/[/*]|(?:-?[0-9][0-9.eE+-]*|true|false|null)\s*\Z)',
    "yaml": r"(?m)(?:[ \t\r]*(?:#.*)?\n)*(?:---|%YAML|- |[\w.-]+:(?:\s|$))",
}
_REFUSALS = {
    errno.EISDIR: "is a directory; name a JSON or XML file in it",
    errno.EINVAL: "is a pipe, socket or device; name a regular file",
    errno.EFBIG: f"is over the limit of {FILE_BYTES:,} bytes; {OTHER_TOOLS}",
}
_DECLARATION = rb"""<\?xml\s[^>]*?encoding\s*=\s*["']([\w.:-]+)"""
_ALIASES = {"windows-31j": "cp932", "windows-874": "cp874", "x-sjis": "cp932", "unicode": "utf-16"}
_NO_CHARACTER_SETS = ("idna", "punycode", "raw-unicode-escape", "undefined", "unicode-escape")


class Source(NamedTuple):
    path: str
    format: str
    text: str
    utf8: bytes  # The same text, since bytes are quicker to scan.


def load(path: str, format: str | None) -> Source:
    format = format or _BY_EXTENSION.get(os.path.splitext(path)[1].lower())
    _refuse_yaml(path, format)
    text = _text(path, _read(path))
    if not text or text.isspace():
        raise ToolError(f"{path} is empty, so there is nothing to select; check the path.")
    format = format or _sniff(path, text)
    _refuse_yaml(path, format)
    return Source(path, format, text, text.encode(errors="surrogatepass"))


def _refuse_yaml(path: str, format: str | None) -> None:
    if format == "yaml":
        raise ToolError(f"{path} is YAML, and query reads only JSON and XML; {OTHER_TOOLS}.")


def _read(path: str) -> bytes:
    try:
        return disk.read_bytes(path, FILE_BYTES)
    except (OSError, ValueError) as error:
        if refusal := _REFUSALS.get(getattr(error, "errno", 0)):
            raise ToolError(f"{path} {refusal}.") from None
        cause = getattr(error, "strerror", None) or error
        raise ToolError(f"Cannot read {path}: {cause}. Check the path with list or glob.") from None


def _text(path: str, data: bytes) -> str:
    if data.startswith(b"bplist0"):
        raise ToolError(f"{path} is a binary plist; in bash, make a copy with plutil -convert xml1 -o COPY.")
    declaration = re.match(_DECLARATION, data[:HEAD_BYTES])
    declared = _declared(path, declaration[1].decode()) if declaration else ""
    try:
        text = text_of(data, declared, strict=True)
    except UnicodeDecodeError as error:
        codec = declared or error.encoding
        line = error.object[: error.start].decode(codec, "replace").count("\n") + 1
        raise ToolError(
            f"{path} is not valid {codec.upper()} at line {line}; use read, or convert it with iconv in bash."
        ) from None
    if text is None:
        raise ToolError(f"{path} is binary (it has NUL bytes), not JSON or XML; inspect it with bash.")
    return text


def _declared(path: str, name: str) -> str:
    try:
        encoding = codecs.lookup(_ALIASES.get(name.lower(), name)).name
        if encoding not in _NO_CHARACTER_SETS:
            # .NET often declares UTF-16 and saves UTF-8. What could be read as ASCII is not UTF-16.
            return encoding if b"<?xml".decode(encoding, "replace") == "<?xml" else "utf-8"
    except LookupError:
        pass
    raise ToolError(f"{path} declares the unknown encoding {name}; use read, or iconv in bash.")


def _sniff(path: str, text: str) -> str:
    start = text.lstrip()[:HEAD_BYTES]
    for format, pattern in _BY_CONTENT.items():
        if re.match(pattern, start):
            return format
    raise ToolError(f"{path} looks like neither JSON nor XML; pass format if it is, or else {OTHER_TOOLS}.")
