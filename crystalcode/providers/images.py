"""Reads an image's type and size from its header, and says when a provider is known to refuse it."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable

from crystalcode.providers.target import Target

MAX_CLAUDE_SIDE_PIXELS = 8000
MAX_CLAUDE_IMAGE_BYTES = 7_500_000  # 10 MB as base64.
Size = tuple[int, ...]  # Width and height; empty if the file is damaged or cut short.


def _png(data: bytes) -> Size:
    return struct.unpack_from(">II", data, 16) if data[12:16] == b"IHDR" and b"\0\0\0\0IEND" in data else ()


def _gif(data: bytes) -> Size:
    return struct.unpack_from("<HH", data, 6) if b"\0;" in data[-16:] else ()


def _jpeg(data: bytes) -> Size:
    at = 2
    while marker := re.compile(rb"\xff+([^\xff])", re.S).match(data, at):
        kind, at = marker[1][0], marker.end()
        if kind in range(0xC0, 0xD0) and kind not in (0xC4, 0xC8, 0xCC):  # A frame starts.
            return struct.unpack_from(">HH", data, at + 3)[::-1] if data.find(b"\xff\xd9", at) > 0 else ()
        at += max(2, struct.unpack_from(">H", data, at)[0])
    return ()


def _webp(data: bytes) -> Size:
    form = data[12:16] if struct.unpack_from("<I", data, 4)[0] + 8 <= len(data) else b""
    if form == b"VP8 ":
        return tuple(side & 0x3FFF for side in struct.unpack_from("<HH", data, 26))
    if form == b"VP8L":
        (bits,) = struct.unpack_from("<I", data, 21)
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    return tuple(int.from_bytes(data[at : at + 3], "little") + 1 for at in (24, 27) if form == b"VP8X")


_FORMATS: dict[str, tuple[bytes, Callable[[bytes], Size]]] = {
    "image/png": (rb"\x89PNG\r\n\x1a\n", _png),
    "image/jpeg": (rb"\xff\xd8\xff", _jpeg),
    "image/gif": (rb"GIF8[79]a", _gif),
    "image/webp": (rb"RIFF.{4}WEBP", _webp),
}


def mime_type(data: bytes) -> str | None:
    return next((kind for kind, (signature, _) in _FORMATS.items() if re.match(signature, data, re.S)), None)


def objection(data: bytes, target: Target) -> str:
    """What is wrong with it, to follow its name in a sentence. Empty if nothing is known to be."""
    if not (kind := mime_type(data)):
        return "is not a PNG, JPEG, GIF or WebP image. Convert it to one"
    try:
        size = _FORMATS[kind][1](data)
    except struct.error:
        size = ()
    if not (size and all(size)):
        return "is damaged or cut short. Make it again, or wait until it is written"
    if target.protocol == "anthropic" or "claude" in target.model.lower():
        if max(size) > MAX_CLAUDE_SIDE_PIXELS:
            return f"is over the {MAX_CLAUDE_SIDE_PIXELS:,} pixels a side that this model takes. Crop it"
        if len(data) > MAX_CLAUDE_IMAGE_BYTES:
            return f"is over the {MAX_CLAUDE_IMAGE_BYTES / 1e6} MB that this model takes. Scale it down"
    return ""
