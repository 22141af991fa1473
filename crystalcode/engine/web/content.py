"""Turns the bytes of a reply into text, by their media type and charset."""

from __future__ import annotations

import codecs
import re

from crystalcode.base import wording
from crystalcode.base.errors import ToolError

_BINARY_TYPE = (
    r"(image|audio|video|font)/(?!.*\+xml).*|application/(pdf|wasm|msword|.*(zip|tar|officedocument.*))"
)
_DECLARATION = rb"""(?i)<(?:meta\s[^<>]*charset|\?xml\s[^<>]*encoding)\s*=\s*["']?(?!utf-?16)([\w.:-]+)"""
_START_BYTES = 4096
# Python has these codecs, but they are no charsets: they expand escapes, or take quadratic time.
_NOT_CHARSETS = ("idna", "punycode", "unicode-escape", "raw-unicode-escape", "utf-7")
# A reader does not see these, but a model reads them. The tag characters can spell whole sentences.
_INVISIBLE = "[\u00ad\u200b\u2060\ufeff\U000e0000-\U000e007f]"


def media_type(content_type: str) -> str:
    found = re.match(r"\s*([\w.+-]{1,40}/[\w.+-]{1,100})", content_type, re.ASCII)
    return found[1].lower() if found else ""


def _binary(content_type: str) -> ToolError:
    return ToolError(
        f"The page is binary ({media_type(content_type) or 'of no stated type'}), and only text is fetched. "
        "Look for an HTML or text version."
    )


def refuse_binary(content_type: str) -> None:
    """Raises ToolError if the type alone shows that the body is not worth downloading."""
    if re.fullmatch(_BINARY_TYPE, media_type(content_type)):
        raise _binary(content_type)


def is_html(content_type: str, body: bytes) -> bool:
    if kind := media_type(content_type):
        return kind in ("text/html", "application/xhtml+xml")
    return bool(re.match(rb"(?i)\s*<(!doctype html|html)", body[:_START_BYTES]))


def decoded(content_type: str, body: bytes) -> str:
    """Decodes by the header's charset, else by the page's own, else as UTF-8. Binary data is a ToolError."""
    in_header = re.search(r"""(?i)charset\s*=\s*["']?([\w.:-]+)""", content_type)
    is_markup = is_html(content_type, body) or media_type(content_type).endswith("xml")
    in_page = re.search(_DECLARATION, body[:_START_BYTES]) if is_markup else None
    try:
        codec = codecs.lookup(in_header[1] if in_header else in_page[1].decode() if in_page else "utf-8").name
        codec = "cp1252" if codec == "iso8859-1" else codec  # That is what the label means on the web.
        text = body.decode("utf-8" if codec in _NOT_CHARSETS else codec, "replace")
    except (LookupError, ValueError):
        text = body.decode("utf-8", "replace")
    if "\0" in text[:_START_BYTES] or text.startswith("%PDF-"):
        raise _binary(content_type)
    return text


def cleaned(text: str) -> str:
    """Removes control characters, terminal escapes and invisible characters."""
    return re.sub(_INVISIBLE, "", wording.printable(text))
