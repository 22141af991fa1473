"""Bytes to events, split anywhere. The caller owns the clock, and flushes a lone Escape."""

from __future__ import annotations

import codecs
import re
from functools import lru_cache

from display.input import keys
from display.input.events import Event, Key, Paste

MAX_PASTE_BYTES = 8 * 1024 * 1024
_MAX_SEQUENCE_BYTES = 128
_BEL, _TAB, _ESC, _SPACE, _DEL = 0x07, 0x09, 0x1B, 0x20, 0x7F
_CONTROL = rb"[\0-\x1f\x7f]"
_text_key = lru_cache(4096)(Key)  # Making one costs several times as much as finding it.
_PASTE_END = b"\x1b[201~"
# What must follow each introducer for it to be a terminal's answer, not Alt and a letter.
_STRINGS = {ord("]"): b"0123456789", ord("P"): b"0123456789>!", ord("_"): b"G"}
_Parsed = tuple[int, Event | None] | None  # Where it ended and what it was; None until it is whole.


class Decoder:
    def __init__(self, encoding: str = "utf-8") -> None:
        self._encoding = encoding
        self._text = codecs.getincrementaldecoder(encoding)("ignore")
        self._buffer = b""
        self._paste: bytearray | None = None
        self._paste_refused = False
        self._string: bytearray | None = None

    @property
    def pasting(self) -> bool:
        return self._paste is not None

    @property
    def ambiguous(self) -> bool:
        """What is held is a whole key if nothing follows soon. Anything longer waits for its end."""
        held = self._buffer.lstrip(b"\x1b")
        return bool(self._buffer) and len(held) <= 1 and self._paste is None and self._string is None

    def flush(self) -> list[Event]:
        if not self.ambiguous:
            return []
        held, self._buffer = self._buffer, b""
        escapes: list[Event] = [Key("escape")] * held.count(_ESC)
        return escapes if held[-1] == _ESC else [*escapes[1:], Key(f"alt+{chr(held[-1])}")]

    def abandon_answer(self) -> None:
        """After a long silence: what looked like the start of a terminal's answer was Alt and a key."""
        self._string = None

    def end_paste(self) -> list[Event]:
        """Ends a paste whose end marker was lost."""
        return self.feed(_PASTE_END) if self.pasting else []

    def feed(self, chunk: bytes) -> list[Event]:
        data, at = self._buffer + chunk, 0
        events: list[Event] = []
        while at < len(data):
            if self._paste is not None:
                parsed = self._in_paste(self._paste, data, at)
            elif self._string is not None:
                parsed = self._in_string(self._string, data, at)
            elif data[at] == _ESC:  # An answer may come between the bytes of a character, which is kept.
                parsed = self._escape(data, at)
            elif data[at] < _SPACE or data[at] == _DEL:
                self._text.reset()
                parsed = at + 1, keys.control(data[at])
            else:
                control = re.compile(_CONTROL).search(data, at)
                end = control.start() if control else len(data)
                events += map(_text_key, re.sub("[\x80-\x9f]", "", self._text.decode(data[at:end])))
                parsed = end, None
            if parsed is None:
                break
            at, event = parsed
            if event:
                events.append(event)
        self._buffer = data[at:]
        return events

    def _escape(self, data: bytes, at: int) -> _Parsed:
        if at + 1 == len(data):
            return None
        kind = data[at + 1]
        if kind == _ESC:
            return self._doubled(data, at)
        if kind in b"[O":
            return self._sequence(data, at)
        if kind in _STRINGS:
            if at + 2 == len(data):
                return None
            if data[at + 2] in _STRINGS[kind]:
                self._string = bytearray()
                return at + 2, None
        if kind == _TAB:  # The Linux console's Shift+Tab.
            return at + 2, Key("shift+tab")
        if kind > _DEL:
            return at + 1, None
        if kind < _SPACE or kind == _DEL:
            return at + 2, keys.control(kind, keys.ALT)
        return at + 2, Key(f"alt+{chr(kind)}")

    def _doubled(self, data: bytes, at: int) -> _Parsed:
        """Parses two Escapes. rxvt sends Alt and an arrow so; otherwise the first is the Escape key."""
        following = data[at + 2 : at + 4]
        if following in (b"", b"["):
            return None
        if following in (b"[A", b"[B", b"[C", b"[D"):
            return at + 4, keys.key(keys.LETTERS[chr(following[1])], keys.ALT)
        return at + 1, Key("escape")

    def _sequence(self, data: bytes, at: int) -> _Parsed:
        start, is_csi = at + 2, data[at + 1] == ord("[")
        if is_csi and data[start : start + 1] == b"M":  # An old mouse report: three raw bytes follow.
            end = start + 4
            report = (byte - keys.OLD_MOUSE_OFFSET for byte in data[start + 1 : end])
            return None if len(data) < end else (end, keys.mouse(*report))
        is_console_key = is_csi and data[start : start + 1] == b"["  # As in ESC [ [ A, its F1.
        for end in range(start + 1 if is_console_key else start, len(data)):
            byte = data[end]
            if not _SPACE <= byte < _DEL or end - start > _MAX_SEQUENCE_BYTES:
                return end, None
            is_final = byte >= ord("@") if is_csi else byte not in b"0123456789;"
            if is_final or (byte == ord("$") and data[start:end].isdigit()):
                body = data[start : end + 1].decode()
                if is_csi and body == "200~":
                    self._paste, self._paste_refused = bytearray(), False
                return end + 1, keys.csi(body) if is_csi else keys.ss3(body)
        return None

    def _in_string(self, body: bytearray, data: bytes, at: int) -> _Parsed:
        byte = data[at]
        if byte >= _SPACE:
            if len(body) < _MAX_SEQUENCE_BYTES:
                body.append(byte)
            return at + 1, None
        if byte == _ESC and at + 1 == len(data):
            return None
        self._string = None
        if byte == _BEL or data[at : at + 2] == b"\x1b\\":
            return at + (1 if byte == _BEL else 2), keys.osc(body.decode("latin-1"))
        return at, None  # It was cut short, and this byte is a key.

    def _in_paste(self, body: bytearray, data: bytes, at: int) -> _Parsed:
        found = end = data.find(_PASTE_END, at)
        if found < 0:  # What could be the start of the end marker waits for the next chunk.
            end = len(data) - max(n for n in range(len(_PASTE_END)) if data.endswith(_PASTE_END[:n], at))
            if end == at:
                return None
        body += data[at:end]
        if self._paste_refused or len(body) > MAX_PASTE_BYTES:
            self._paste_refused = True
            body.clear()
        if found < 0:
            return end, None
        self._paste = None
        return end + len(_PASTE_END), Paste(body.decode(self._encoding, "replace"), self._paste_refused)
