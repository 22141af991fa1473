"""The modes that we set on a terminal, each remembered with what undoes it. Strings out, and no I/O."""

from display.screen.capabilities import Capabilities

Mode = tuple[str, str]  # What sets it, and what undoes that.

MOUSE = ("\x1b[?1000h\x1b[?1006h", "\x1b[?1006l\x1b[?1000l")
NO_ALTERNATE_SCROLL = ("\x1b[?1007l", "\x1b[?1007h")
KEYBOARD = ("\x1b[>5u", "\x1b[<u")  # Unambiguous keys (1), with their place on a US keyboard (4).
ALT_SENDS_ESCAPE = ("\x1b[?1036h", "\x1b[?1036l")  # Or xterm types â for Alt+B.
# Shift+Enter in xterm and tmux. The pen is reset for a terminal that takes this for underlining.
_OTHER_KEYS = ("\x1b[>4;1m", "\x1b[>4m\x1b[m")
WIDTH_SAMPLE = "\r─"  # Where it leaves the cursor tells how wide ambiguous characters are.
ERASE_SAMPLE = "\r\x1b[K"
_ALTERNATE_SCREEN = ("\x1b[?1049h", "\x1b[?1049l")
_NO_AUTOWRAP = ("\x1b[?7l", "\x1b[?7h")
_BRACKETED_PASTE = ("\x1b[?2004h", "\x1b[?25h\x1b[?2004l")  # Its undoing also shows the cursor.
# The background's colour, synchronized output, alternate scroll and kitty's keyboard.
_OPENING_QUERIES = "\x1b]11;?\x07\x1b[?2026$p\x1b[?1007$p\x1b[?u"
_ALT_QUERY = "\x1b[?1036$p"
_BELOW_THE_SCREEN = 999  # A line that the terminal takes for its last.


def titled(title: str) -> str:
    """The sequence that names the window. The title must be clean."""
    return f"\x1b]2;{title}\x07"


class Modes:
    def __init__(self) -> None:
        self._undoings: dict[str, str] = {}

    def __bool__(self) -> bool:
        return bool(self._undoings)

    def _set(self, mode: Mode) -> str:
        on, off = mode
        self._undoings[on] = off
        return on

    def switch(self, mode: Mode, wanted: bool) -> str:
        """The sequence that sets or undoes the mode. Empty if it is so already."""
        on, _ = mode
        if wanted == (on in self._undoings):
            return ""
        return self._set(mode) if wanted else self._undoings.pop(on)

    def keep(self, mode: Mode) -> None:
        """The terminal had this mode before we set it, so it is not to be undone."""
        on, _ = mode
        self._undoings.pop(on, None)

    def opening(self, can: Capabilities, lines: int, title: str) -> str:
        """The sequence that sets the modes which last while we have the terminal, and asks our queries."""
        # Without a second screen, what was there is scrolled into the history.
        opening = self._set(_ALTERNATE_SCREEN) if can.alternate_screen else "\n" * lines
        opening += self._set(_NO_AUTOWRAP)
        if not can.hardware:
            opening += self._set(_BRACKETED_PASTE)
        if can.takes_title:  # The old title goes on the terminal's stack. With no stack, ours is blanked.
            opening += self._set((f"\x1b[22;0t{titled(title)}", "\x1b]2;\x07\x1b[23;0t"))
        if can.takes_key_modes:
            opening += self._set(_OTHER_KEYS)
        if can.xterm and can.queries:
            # Asked before the first frame clears the screen, in case a terminal prints them.
            opening += _OPENING_QUERIES
            if can.takes_key_modes:  # After the query, whose answer says whether to undo it.
                opening += _ALT_QUERY + self._set(ALT_SENDS_ESCAPE)
        return opening

    def undo(self, last_line: int = _BELOW_THE_SCREEN) -> str:
        """A plain pen, no margins, an empty last line for the shell, and every mode as it was."""
        return f"\x1b[m\x1b[r\x1b[{last_line}H\x1b[K" + "".join(reversed(self._undoings.values()))

    def forget(self) -> None:
        self._undoings.clear()
