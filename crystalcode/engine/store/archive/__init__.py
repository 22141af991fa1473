"""A whole conversation as one file, for `/export` and for sessions that are not open."""

from __future__ import annotations

from collections.abc import Iterator

from crystalcode.base.errors import UserError
from crystalcode.conversation import unmarked, well_formed
from crystalcode.engine.config.home import Home
from crystalcode.engine.store.archive import contents, texts
from crystalcode.engine.store.archive.contents import Archive

FORMATS = {"markdown": "md", "json": "json", "html": "html"}  # Each with its file's ending.


def render(home: Home, session_id: str, kind: str) -> Iterator[bytes]:
    """Exports a saved session. It takes no lock, so the session may be open elsewhere. Raises UserError."""
    return encoded(contents.saved(home, session_id), kind)


def encoded(archive: Archive, kind: str) -> Iterator[bytes]:
    """The file in pieces, which are made as they are taken. That may raise UserError too."""
    if kind == "html":
        from crystalcode.engine.store.archive import page

        pieces = page.written(archive)
    elif kind in FORMATS:
        pieces = texts.as_json(archive) if kind == "json" else texts.as_markdown(archive)
    else:
        raise UserError(f"There is no such format. Use one of: {', '.join(FORMATS)}.")
    return (well_formed(unmarked(piece)).encode() for piece in pieces)
