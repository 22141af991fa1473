"""What a terminal can do, judged from the environment so that nothing waits for an answer."""

import codecs
import sys
from collections.abc import Mapping
from typing import NamedTuple

from display.paint.style import ATTRIBUTES, TRUE_COLOUR

_SWITCH = {"on": True, "off": False}
# Each override's name, the field that it sets, and the values that it takes.
OVERRIDES: dict[str, tuple[str, Mapping[str, object]]] = {
    "COLORS": ("colours", {"none": 0, "8": 8, "16": 16, "256": 256, "true": TRUE_COLOUR}),
    "GLYPHS": ("glyphs", {name: name for name in ("unicode", "basic", "ascii")}),
    "ENCODING": ("encoding", {name: name for name in ("utf-8", "ascii")}),
    "BACKGROUND": ("background", {name: name for name in ("dark", "light")}),
    "ALT_SCREEN": ("alternate_screen", _SWITCH),
    "SYNC": ("synchronized", _SWITCH),
    "QUERIES": ("queries", _SWITCH),
}
_NOT_ADDRESSABLE = ("", "dumb", "unknown", "emacs", "vt52", "glasstty")
_RICH = ("kitty", "ghostty", "alacritty", "wezterm", "foot", "contour")


class Capabilities(NamedTuple):
    term: str = "xterm-256color"
    colours: int = 256
    attributes: frozenset[str] = frozenset(ATTRIBUTES)
    encoding: str = "utf-8"
    glyphs: str = "unicode"
    background: str | None = None  # None until the terminal says.
    synchronized: bool | None = None
    alternate_screen: bool = True
    xterm: bool = True  # It takes, or skips unseen, xterm's private modes and strings.
    queries: bool = True

    @property
    def addressable(self) -> bool:
        return self.term not in _NOT_ADDRESSABLE

    @property
    def hardware(self) -> bool:
        return self.term.startswith("vt") and self.term[2:3].isdigit()


def detect(environment: Mapping[str, str], prefix: str) -> Capabilities:
    """Judges the terminal. Variables named `prefix` and an override win; a bad one raises ValueError."""
    found = Capabilities(environment.get("TERM", "").lower())
    console = found.term.startswith(("linux", "cons", "ansi"))
    encoding, stated = _encoding(environment)
    attributes = set(ATTRIBUTES)
    if console or found.hardware or found.term.startswith("screen"):  # Some show italics as reverse.
        attributes -= {"italic", "strike"}
    if found.hardware:
        attributes.remove("dim")
    if encoding != "utf-8" or found.hardware or not stated:
        glyphs = "ascii"
    else:
        glyphs = "basic" if console else "unicode"
    found = found._replace(
        colours=_colours(found, environment, console),
        attributes=frozenset(attributes),
        encoding=encoding,
        glyphs=glyphs,
        background=_background(environment),
        alternate_screen=not (console or found.hardware),
        xterm=not (console or found.hardware),
    )
    for name, (field, choices) in OVERRIDES.items():
        if word := environment.get(prefix + name, "").strip().lower():
            if word not in choices:
                raise ValueError(f"{prefix}{name} must be one of {', '.join(choices)}. Correct or unset it.")
            found = found._replace(**{field: choices[word]})  # type: ignore[arg-type]
    return found


def _background(environment: Mapping[str, str]) -> str | None:
    index = environment.get("COLORFGBG", "").rpartition(";")[2]
    if not index.isdecimal():
        return None
    return "light" if index in ("7", "15") else "dark"  # The palette's two whites.


def _colours(found: Capabilities, environment: Mapping[str, str], console: bool) -> int:
    term = found.term
    is_monochrome = found.hardware or not found.addressable or term.endswith(("-m", "mono"))
    if is_monochrome or environment.get("NO_COLOR"):
        return 0
    if console:
        return 16 if "16color" in term else 8
    # GNU screen passes COLORTERM on, but not true colour.
    passes = not (term.startswith("screen") and "TMUX" not in environment)
    if passes and (environment.get("COLORTERM", "").lower() in ("truecolor", "24bit") or "direct" in term):
        return TRUE_COLOUR
    if any(name in term for name in _RICH):
        return TRUE_COLOUR
    if "256" in term:
        return 256
    return 16 if "16color" in term or term.startswith(("xterm", "rxvt", "tmux")) else 8


def _encoding(environment: Mapping[str, str]) -> tuple[str, bool]:
    """The encoding, and whether a locale states it. Without one, as in most containers, UTF-8 is likely."""
    character_type = environment.get("LC_CTYPE")
    if character_type == "C.UTF-8" and sys.flags.utf8_mode:  # Python set this itself, over a C locale.
        character_type = None
    locale = environment.get("LC_ALL") or character_type or environment.get("LANG")
    if not locale:
        return "utf-8", False
    try:
        return codecs.lookup(locale.partition("@")[0].rpartition(".")[2]).name, True
    except LookupError:
        return "ascii", True
