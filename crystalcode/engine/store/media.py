"""Images, stored once under their hash and known to a session by number."""

from __future__ import annotations

import os
import re

from crystalcode.base import disk
from crystalcode.base.disk import PRIVATE
from crystalcode.conversation import Image
from crystalcode.engine.config.home import Home
from crystalcode.engine.store.state import State
from crystalcode.providers.target import Target

MAX_IMAGE_BYTES = 20 * 1024 * 1024
_unsaved: dict[str, bytes] = {}  # What could not be written lasts as long as the process.


def checked(data: bytes, target: Target) -> Image:
    """An image that is fit to join a conversation with that model. Raises ValueError with what is wrong."""
    from crystalcode.providers import images

    if len(data) > MAX_IMAGE_BYTES:
        raise ValueError(f"is over {MAX_IMAGE_BYTES >> 20} MiB. Scale it down")
    if problem := images.objection(data, target):
        raise ValueError(problem)
    return Image(images.mime_type(data) or "", data)


def store(home: Home, data: bytes) -> str:
    import hashlib

    digest = hashlib.sha256(data).hexdigest()
    try:
        if os.path.exists(home.path("media", digest)):
            os.utime(home.path("media", digest))  # Deleting the session that had it first then spares it.
        else:
            os.makedirs(home.path("media"), 0o700, exist_ok=True)
            disk.write_bytes(home.path("media", digest), data, PRIVATE)
    except OSError:
        _unsaved[digest] = data
    return digest


def path_of(home: Home, state: State, number: int | str) -> str:
    digest = str(state.images.get(str(number), {}).get("contentHash")).lower()
    return home.path("media", digest if re.fullmatch(r"[0-9a-f]{64}", digest) else "missing")


def size(home: Home, state: State, number: int) -> int:
    """An image's bytes, without reading it; 0 if it is missing."""
    path = path_of(home, state, number)
    try:
        return len(_unsaved.get(os.path.basename(path), b"")) or os.path.getsize(path)
    except OSError:
        return 0


def load(home: Home, state: State, number: int | str) -> Image | None:
    from crystalcode.providers import images

    path = path_of(home, state, number)
    try:
        data = _unsaved.get(os.path.basename(path)) or disk.read_bytes(path, MAX_IMAGE_BYTES)
    except OSError:
        return None
    return Image(kind, data) if (kind := images.mime_type(data)) else None
