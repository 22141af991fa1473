"""Turns bytes into text, in the encodings that people save files in. `Encoding` does so without loss."""

from __future__ import annotations

import codecs

from crystalcode.base.record import Record

_MARKS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
SNIFF_BYTES = 8192
_FEW_BYTES = 8
# Alone among ASCII: an accent within a word, or characters of three bytes or more.
_SURELY_UTF8 = (
    r"[A-Za-z][\xc0-\u017f]{1,2}(?![^\0-\x7f])|(?<![^\0-\x7f])([\xc0-\u017f][A-Za-z]"
    r"|[\u0800-\ufffc\U00010000-\U0010ffff]+(?![^\0-\x7f]))"
)


class Encoding(Record):
    codec: str = "utf-8"
    bom: bytes = b""
    guessed: bool = False

    @property
    def errors(self) -> str:
        return "surrogatepass" if self.codec.startswith("utf-16") else "surrogateescape"

    def decode(self, data: bytes) -> str:
        return data[len(self.bom) :].decode(self.codec, self.errors)

    def encode(self, text: str) -> bytes:
        return self.bom + text.encode(self.codec, self.errors)


def detect(data: bytes, fallback: str | None = None, whole: bool = True) -> Encoding | None:
    """Finds a file's encoding, or None if binary. It tries `fallback` after UTF-8. A part is not `whole`."""
    for bom, codec in _MARKS:
        if data.startswith(bom):
            encoding = Encoding(codec, bom)
            text = _decoded(data[len(bom) :], codec, encoding.errors, whole)
            return None if text is None or "\0" in text[:SNIFF_BYTES] else encoding
    if data.find(b"\0", 0, SNIFF_BYTES) >= 0:
        return None
    if data.isascii() or _decoded(data, "utf-8", "strict", whole) is not None:
        return Encoding()
    text = _decoded(data, fallback, "strict", whole) if fallback else None
    fits = fallback and text is not None and (not whole or text.encode(fallback, "replace") == data)
    # Any bytes fit an encoding that has one for each character, so that proves less.
    is_proven = fits and len(text or "") < len(data)
    if not is_proven and (_is_damaged_utf8(data) or (fallback and codecs.lookup(fallback).name == "utf-8")):
        return Encoding()
    if fallback and fits:
        return Encoding(fallback)
    western = _decoded(data, "cp1252", "strict", whole) is not None and whole
    # Both read any byte above 0x9F alike; Windows also puts quotes and dashes below it.
    plain = not western or data.decode("cp1252") == data.decode("latin-1")
    return Encoding("latin-1" if plain else "cp1252", guessed=True)


def text_of(data: bytes, declared: str = "", whole: bool = True, strict: bool = False) -> str | None:
    """The text of a file that is only to be read, or None for binary data.

    `declared` is the codec that the file itself names. With `strict`, nothing is guessed or replaced, and
    bytes that do not fit raise UnicodeDecodeError.
    """
    import json

    codec: str = json.detect_encoding(data[:4])  # By a BOM, or by the NULs of an ASCII first character.
    start = data[:SNIFF_BYTES].decode(codec, "replace")
    is_unmarked = codec.endswith(("-le", "-be"))  # Then only the start of JSON or XML tells it from binary.
    if "\0" in start or (is_unmarked and not start.lstrip().startswith(("{", "[", "<", "//", "/*"))):
        return None
    if codec == "utf-8" and not (declared or strict):
        codec = (detect(data, whole=whole) or Encoding()).codec
    return data.decode(declared or codec, "strict" if strict else "replace")


def as_read(text: str) -> str:
    """The text as a reader is shown it, with U+FFFD for the bytes that decoding has kept."""
    try:
        return text.encode("utf-8", "surrogateescape").decode("utf-8", "replace")
    except UnicodeEncodeError:  # Half a pair from UTF-16.
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _is_damaged_utf8(data: bytes) -> bool:
    """Other encodings make a sound character now and then by chance, but seldom where a language has one."""
    text = data.decode("utf-8", "replace")
    damaged = text.count("\ufffd")
    sound = len(text) - len(text.encode("ascii", "ignore")) - damaged  # Characters beyond ASCII.
    if sound > 2 * damaged or not sound or damaged > max(_FEW_BYTES, sound):
        return sound > 2 * damaged
    import re

    return re.search(_SURELY_UTF8, text) is not None


def _decoded(data: bytes, codec: str, errors: str, whole: bool) -> str | None:
    try:
        return codecs.getincrementaldecoder(codec)(errors).decode(data, whole)
    except UnicodeError:
        return None
