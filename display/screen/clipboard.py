"""OSC 52, which asks the terminal to set the clipboard. Whether it does, nobody is told."""

from __future__ import annotations

import binascii

MAX_BYTES = 74_000  # Encoded, this is the most that common terminals and tmux take.
_SCREEN_PIECE_BYTES = 200


def request(text: str, through_screen: bool) -> bytes | None:
    """The sequence that sets the clipboard, or None if the text is too large."""
    data = text.encode("utf-8", "replace")
    if len(data) > MAX_BYTES:
        return None
    sequence = b"\x1b]52;c;%s\x07" % binascii.b2a_base64(data, newline=False)
    if not through_screen:
        return sequence
    # GNU screen passes on only short device control strings.
    size = _SCREEN_PIECE_BYTES
    return b"".join(b"\x1bP%s\x1b\\" % sequence[at : at + size] for at in range(0, len(sequence), size))
