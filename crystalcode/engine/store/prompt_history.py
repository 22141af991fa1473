"""prompt-history.jsonl: what was sent before, for each workspace. Losing it is never worth an error."""

from __future__ import annotations

import os
from collections import Counter
from contextlib import suppress

from crystalcode.base import disk
from crystalcode.base.disk import PRIVATE
from crystalcode.engine.config.home import Home
from crystalcode.providers import wire

KEPT = 200
MAX_ENTRY_CHARACTERS = 20_000  # Longer messages are in their session; an unsent draft is nowhere else.
_FILE = "prompt-history.jsonl"
_MAX_FILE_BYTES = 64 << 20


def _newest(path: str) -> str:
    with disk.open_regular(path) as file:
        if (excess := os.path.getsize(path) - _MAX_FILE_BYTES) > 0:
            file.seek(excess)
            file.readline()
        return file.read().decode("utf-8-sig", "replace")


def _entries(home: Home) -> list[tuple[str, str]]:
    lines = _newest(home.path(_FILE)).split("\n")
    records = (
        {key.lower(): value for key, value in wire.arguments_object(line).items()} for line in lines if line
    )
    pairs = ((record.get("workspace"), record.get("text")) for record in records)
    return [(place, text) for place, text in pairs if isinstance(place, str) and isinstance(text, str)]


def _line(workspace: str, text: str) -> bytes:
    return wire.dumps({"workspace": workspace, "text": text}) + b"\n"


def load(home: Home, workspace: str) -> list[str]:
    """A workspace's prompts, oldest first. The file is trimmed here, so that adding is a plain append."""
    texts: list[str] = []
    with suppress(OSError), home.locked():
        entries, counts, kept = _entries(home), Counter[str](), []
        following: dict[str, str] = {}
        for place, text in reversed(entries):
            if following.get(place) != text:
                following[place] = text
                counts[place] += 1
                if counts[place] <= KEPT:
                    kept.append((place, text))
        texts = [text for place, text in reversed(kept) if place == workspace]
        if len(kept) < len(entries):
            disk.write_bytes(home.path(_FILE), b"".join(_line(*entry) for entry in reversed(kept)), PRIVATE)
    return texts


def add(home: Home, workspace: str, text: str, unsent: bool = False) -> None:
    if len(text) > MAX_ENTRY_CHARACTERS and not unsent:
        return
    flags = os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK
    with suppress(OSError), home.locked(), open(os.open(home.path(_FILE), flags, PRIVATE), "wb") as file:
        disk.make_private(file.fileno())
        size = os.fstat(file.fileno()).st_size
        torn = size and os.pread(file.fileno(), 1, size - 1) != b"\n"
        file.write(b"\n" * bool(torn) + _line(workspace, text))
