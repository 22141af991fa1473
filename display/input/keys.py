"""What each control byte and escape sequence means, across xterm, rxvt, the Linux console and kitty."""

from __future__ import annotations

from display.input.events import Click, Event, Key, Report, Wheel

SHIFT, ALT, CTRL = 1, 2, 4
OLD_MOUSE_OFFSET = 32  # Added to a button's number, to make it printable.
_WHEEL, _WHEEL_DOWN, _MOUSE_MODIFIERS = 64, 1, 4 | 8 | 16
_LOCKS = 64 | 128  # Caps Lock and Num Lock, which kitty reports with every key.
_CODES = {8: "backspace", 9: "tab", 13: "enter", 27: "escape", 127: "backspace"}
LETTERS = {"A": "up", "B": "down", "C": "right", "D": "left", "H": "home", "F": "end"}
LETTERS |= {"P": "f1", "Q": "f2", "R": "f3", "S": "f4"}
NUMBERS = {1: "home", 2: "insert", 3: "delete", 4: "end", 5: "pageup", 6: "pagedown", 7: "home", 8: "end"}
NUMBERS |= {code: f"f{n}" for n, code in enumerate((11, 12, 13, 14, 15, 17, 18, 19, 20, 21, 23, 24), 1)}
# The states that count as yes: that the first is known at all, and that the others are on.
_MODES = {
    "?2026;": ("synchronized", ("1", "2")),
    "?1007;": ("alternate scroll", ("1",)),
    "?1036;": ("alt sends escape", ("1", "3")),
}
# Where the Hebrew and Russian layouts put ASCII on a key that we bind, and no Latin layout does.
_MOVED_PUNCTUATION = {(ord("'"), ord("w")), (ord("."), ord("/"))}
_RXVT_ENDINGS = {"~": 0, "$": SHIFT, "^": CTRL, "@": CTRL | SHIFT}
_KITTY_KEYPAD = dict(enumerate("0123456789./*-+", 57399))
_KITTY_KEYPAD |= dict(enumerate(("enter", "=", ",", "left", "right", "up", "down"), 57414))
_KITTY_KEYPAD |= dict(enumerate(("pageup", "pagedown", "home", "end", "insert", "delete"), 57421))


def key(name: str, modifiers: int = 0) -> Key | None:
    if modifiers & ~(SHIFT | ALT | CTRL | _LOCKS):  # Super and the like are the desktop's.
        return None
    if len(name) == 1 and modifiers & SHIFT and not modifiers & CTRL:
        name, modifiers = name.upper()[:1], modifiers & ~SHIFT
    prefixes = ((CTRL, "ctrl+"), (ALT, "alt+"), (SHIFT, "shift+"))
    return Key("".join(prefix for bit, prefix in prefixes if modifiers & bit) + name)


def control(code: int, modifiers: int = 0) -> Key | None:
    if code in _CODES:
        return key(_CODES[code], modifiers)
    return key(chr(code + 64).lower(), modifiers | CTRL)


def _coded(code: int, modifiers: int) -> Key | None:
    """A key given by its code point, as kitty and modifyOtherKeys do."""
    if code in _KITTY_KEYPAD:
        return key(_KITTY_KEYPAD[code], modifiers)
    if code < 32 or code == 127:
        return control(code, modifiers)
    if modifiers & (SHIFT | ALT | CTRL) == CTRL and code < 127 and chr(code) in "him[":
        return control(code & 0x1F)  # Backspace, Tab, Enter and Escape, as on every other terminal.
    return key(chr(code), modifiers) if code < 0x110000 and chr(code).isprintable() else None


def _kitty(codes: list[str], modifiers: int) -> Key | None:
    """A key given by its code, its shifted code and the code of its place on a US keyboard."""
    code, shifted, base = [*(int(each) if each.isdecimal() else 0 for each in codes), 0, 0][:3]
    # A Latin layout, such as Dvorak, keeps its own letters.
    is_foreign = (code > 127 and code not in _KITTY_KEYPAD) or (code, base) in _MOVED_PUNCTUATION
    if base and is_foreign and modifiers & (CTRL | ALT):
        return _coded(base, modifiers)
    if shifted and modifiers & SHIFT and not modifiers & CTRL:
        return _coded(shifted, modifiers & ~SHIFT)
    return _coded(code, modifiers)


def _other_key(code: int, modifiers: int) -> Key | None:
    """A key as modifyOtherKeys gives it, with Shift already applied to the code."""
    if modifiers & CTRL and ord("A") <= code <= ord("Z"):
        return _coded(ord(chr(code).lower()), modifiers)
    is_sign = ord(" ") < code < 127 and not chr(code).isalpha()
    return _coded(code, modifiers & ~SHIFT if is_sign else modifiers)


def mouse(button: int, column: int, row: int) -> Wheel | Click | None:
    if button == 0 and min(column, row) > 0:
        return Click(row - 1, column - 1)
    if button & ~(_MOUSE_MODIFIERS | _WHEEL_DOWN) != _WHEEL:
        return None
    return Wheel(1 if button & _WHEEL_DOWN else -1)


def ss3(body: str) -> Key | None:
    """The key for `body`, which is what follows ESC O."""
    final = body[-1]
    if final in "abcd":
        return key(LETTERS[final.upper()], CTRL)
    if "j" <= final <= "y":  # The keypad in application mode.
        return Key(chr(ord(final) - 64))
    modifiers = int(body[:-1].rpartition(";")[2] or 1) - 1
    if final == "M":
        return key("enter", modifiers)
    return key(LETTERS[final], modifiers) if final in LETTERS else None


def csi(body: str) -> Event | None:
    """The event for `body`, which follows ESC [. None if it is neither a key nor an answer we asked for."""
    parameters, final = body[:-1], body[-1]
    if parameters == "[":  # The Linux console's F1 to F5.
        return Key(f"f{ord(final) - 64}") if "A" <= final <= "E" else None
    if parameters[:6] in _MODES and final == "y":
        topic, yes = _MODES[parameters[:6]]
        return Report(topic, "yes" if parameters[6:7] in yes else "no")
    if parameters.startswith("?"):
        return Report("keyboard") if final == "u" else None
    fields = [field.split(":") for field in parameters.removeprefix("<").split(";")]
    if not all(field[0].isdecimal() or not field[0] for field in fields):
        return None
    first, second, third = [*(int(field[0] or 0) for field in fields), 0, 0][:3]
    modifiers = max(second, 1) - 1
    if parameters.startswith("<"):
        return mouse(first, second, third) if final == "M" else None
    if final == "M":
        return mouse(first - OLD_MOUSE_OFFSET, second, third)
    if final == "R" and second:  # Also a modified F3, which nothing here uses.
        return Report("cursor", str(second))
    if fields[1:] and fields[1][1:2] == ["3"]:  # A key's release.
        return None
    if final == "u":
        return _kitty(fields[0], modifiers)
    if first == 27 and final == "~":
        return _other_key(third, modifiers)
    if final in _RXVT_ENDINGS:
        return key(NUMBERS[first], modifiers | _RXVT_ENDINGS[final]) if first in NUMBERS else None
    if final == "Z":
        return Key("shift+tab")
    if final in "abcd" and not parameters:
        return key(LETTERS[final.upper()], SHIFT)
    return key(LETTERS[final], modifiers) if final in LETTERS else None


def osc(body: str) -> Report | None:
    """The report in `body`, which follows ESC ]. Only the background's colour was asked for."""
    name, _, colour = body.partition(":")
    try:
        red, green, blue = (int(part, 16) / (16 ** len(part) - 1) for part in colour.split("/")[:3])
    except ValueError:
        return None
    light = 0.299 * red + 0.587 * green + 0.114 * blue > 0.5
    return Report("background", "light" if light else "dark") if name.startswith("11;rgb") else None
