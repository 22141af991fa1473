"""What a terminal can do, judged from the environment so that nothing waits for an answer."""

from __future__ import annotations

import codecs
import sys
from collections.abc import Mapping

from display.light_typing import NamedTuple
from display.paint.style import ATTRIBUTES, TRUE_COLOUR

_SWITCH = {"on": True, "off": False}
# Each override's name, the field that it sets, and the values that it takes.
OVERRIDES: dict[str, tuple[str, Mapping[str, object]]] = {
    "COLORS": ("colours", {"none": 0, "8": 8, "16": 16, "256": 256, "true": TRUE_COLOUR}),
    "GLYPHS": ("glyphs", {name: name for name in ("unicode", "basic", "ascii")}),
    "ENCODING": ("encoding", {name: name for name in ("utf-8", "ascii")}),
    "AMBIGUOUS_WIDTH": ("ambiguous_width", {"1": 1, "2": 2}),
    "BACKGROUND": ("background", {name: name for name in ("dark", "light")}),
    "ALT_SCREEN": ("alternate_screen", _SWITCH),
    "SYNC": ("synchronized", _SWITCH),
    "LINKS": ("links", _SWITCH),
    "QUERIES": ("queries", _SWITCH),
}
_NOT_ADDRESSABLE = ("", "dumb", "unknown", "emacs", "vt52", "glasstty")
_RICH = ("kitty", "ghostty", "alacritty", "wezterm", "foot", "contour")
_SPARE = ("rxvt", "st", "stterm", "putty")  # They have no stack of titles, and no modes for keys.
_FIRST_VTE_WITH_LINKS = 5000  # Some before it print the address.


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
    ambiguous_width: int | None = None  # The cells of Greek or box drawing. None until it is measured.
    links: bool = True

    @property
    def addressable(self) -> bool:
        return self.term not in _NOT_ADDRESSABLE

    @property
    def hardware(self) -> bool:
        return self.term.startswith("vt") and self.term[2:3].isdigit()

    @property
    def family(self) -> str:
        return self.term.partition("-")[0].partition(".")[0]

    @property
    def takes_title(self) -> bool:
        """Whether to set the title. Not where it is known that the old one cannot be put back."""
        return self.xterm and self.family not in _SPARE

    @property
    def takes_key_modes(self) -> bool:
        """Whether to set xterm's modes for keys. kitty has its own, and it and st log a complaint."""
        return self.xterm and self.family not in _SPARE and "kitty" not in self.term


def detect(environment: Mapping[str, str], prefix: str) -> Capabilities:
    """Judges the terminal. Variables named `prefix` and an override win; a bad one raises ValueError."""
    found = Capabilities(environment.get("TERM", "").lower())
    console = found.term.startswith(("linux", "cons", "ansi"))
    locale = locale_of(environment)
    encoding = encoding_of(locale) if locale else "utf-8"  # Likely, as in most containers.
    attributes = set(ATTRIBUTES)
    if console or found.hardware or found.term.startswith("screen"):  # Some show italics as reverse.
        attributes -= {"italic", "strike"}
    is_apple = environment.get("TERM_PROGRAM") == "Apple_Terminal"
    if encoding != "utf-8" or is_apple or found.family in ("rxvt", "putty"):
        attributes.discard("strike")
    if found.hardware:
        attributes.remove("dim")
    if encoding != "utf-8" or found.hardware or not locale:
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
        # In the older encodings of East Asia, a character takes a cell for each byte.
        ambiguous_width=2 if len("─".encode(encoding, "ignore")) == 2 else None,
        links=not (console or found.hardware or is_apple) and _takes_links(found, environment),
    )
    for name, (field, choices) in OVERRIDES.items():
        if word := environment.get(prefix + name, "").strip().lower():
            if word not in choices:
                raise ValueError(f"{prefix}{name} must be one of {', '.join(choices)}. Correct or unset it.")
            found = found._replace(**{field: choices[word]})  # type: ignore[arg-type]
    return found


def _takes_links(found: Capabilities, environment: Mapping[str, str]) -> bool:
    """Whether it shows OSC 8 links or skips them unseen. Over SSH, little more than TERM is known."""
    if found.family == "screen":  # GNU screen prints the end of a long string.
        return "TMUX" in environment
    vte = environment.get("VTE_VERSION", "")
    is_old_vte = vte.isdecimal() and int(vte) < _FIRST_VTE_WITH_LINKS
    is_modern = found.family in ("xterm", "tmux", "vte", "gnome", "konsole", "mintty", "rio", *_RICH)
    return is_modern and not is_old_vte and ("STY" not in environment or "TMUX" in environment)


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


def locale_of(environment: Mapping[str, str]) -> str:
    """The name of the locale that is chosen for characters. Empty if none is set."""
    character_type = environment.get("LC_CTYPE")
    if character_type == "C.UTF-8" and sys.flags.utf8_mode:  # Python set this itself, over a C locale.
        character_type = None
    return environment.get("LC_ALL") or character_type or environment.get("LANG", "")


def encoding_of(name: str) -> str:
    """By the name's suffix, else by the C library (en_IN is UTF-8, de_DE is not), else ASCII."""
    if name in ("C", "POSIX"):
        return "ascii"
    return _codec(name.partition("@")[0].rpartition(".")[2]) or _codec(_codeset(name)) or "ascii"


def _codec(codeset: str) -> str:
    try:
        "".encode(codeset)  # Some codecs, such as hex, are not for text.
    except (LookupError, ValueError):
        return ""
    return codecs.lookup(codeset).name


def _codeset(name: str) -> str:
    import locale

    ours = locale.setlocale(locale.LC_CTYPE)
    try:
        locale.setlocale(locale.LC_CTYPE, name)
        return locale.nl_langinfo(locale.CODESET)
    except (locale.Error, ValueError):
        return ""
    finally:
        locale.setlocale(locale.LC_CTYPE, ours)
