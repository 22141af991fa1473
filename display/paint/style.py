"""Looks such as "bold #5fafff on black", as the nearest that a terminal can show."""

from __future__ import annotations

from collections.abc import Mapping

from display.light_typing import NamedTuple

TRUE_COLOUR = 1 << 24
ATTRIBUTES = {"bold": "1", "dim": "2", "italic": "3", "underline": "4", "reverse": "7", "strike": "9"}
LINK_MARK = "@"  # In a style, the word that starts so is the address of a link.
_CACHED_STYLES = 4096
_NAMES = ("black", "red", "green", "yellow", "blue", "magenta", "cyan", "white")
_LEVELS = (0, 95, 135, 175, 215, 255)
_BLACK, _BLUE, _WHITE, _GREY = 0, 4, 7, 8  # Indexes. The bright colours start with grey.
_FOREGROUND, _BACKGROUND = 30, 40  # The SGR codes of black.
_SEEN_ON_BLANKS = frozenset(ATTRIBUTES[name] for name in ("underline", "reverse", "strike"))
Rgb = tuple[int, int, int]
Colour = int | Rgb | None  # A palette index, a true colour, or the terminal's own.


class Pen(NamedTuple):
    """SGR parameters, and the address of a link; empty for the default."""

    attributes: frozenset[str] = frozenset()
    foreground: str = ""
    background: str = ""
    link: str = ""

    @property
    def marks_blanks(self) -> bool:
        return bool(self.background or self.link) or not self.attributes.isdisjoint(_SEEN_ON_BLANKS)


PLAIN = Pen()


def link_of(style: str) -> str:
    """The address that a style carries, if any. Of several, the innermost."""
    return next((word[1:] for word in reversed(style.split()) if word.startswith(LINK_MARK)), "")


def transition(old: Pen, new: Pen) -> str:
    """The sequences that change pens. A new link ends the last, and so does an empty one."""
    link = f"\x1b]8;;{new.link}\x1b\\" if new.link != old.link else ""
    return link if old._replace(link=new.link) == new else link + _rendition(old, new)


def _rendition(old: Pen, new: Pen) -> str:
    """The SGR sequence. It turns things off by a reset, which every terminal knows."""
    lost = (
        old.attributes - new.attributes
        or (old.foreground and not new.foreground)
        or (old.background and not new.background)
    )
    base = PLAIN if lost else old
    codes = sorted(new.attributes - base.attributes)
    if new.foreground != base.foreground:
        codes.append(new.foreground)
    if new.background != base.background:
        codes.append(new.background)
    return f"\x1b[{';'.join(['0', *codes] if lost and codes else codes)}m"


def _colour(word: str) -> Colour:
    name = word.removeprefix("bright-")
    if name in _NAMES:
        return _NAMES.index(name) + (0 if name == word else len(_NAMES))
    if word.isascii() and word.isdecimal() and len(word) < 4 and int(word) < 256:
        return int(word)
    if len(word) == 7 and word[0] == "#" and not word[1:].strip("0123456789abcdef"):
        return int(word[1:3], 16), int(word[3:5], 16), int(word[5:], 16)
    if word == "default":
        return None
    raise ValueError(
        f"made of {', '.join(ATTRIBUTES)}, a colour, and `on` a colour, where a colour is a name such as "
        "red or bright-red, 0 to 255, or #rrggbb"
    )


def parse(look: str) -> tuple[set[str], Colour, Colour]:
    """A look's attributes, foreground and background. Raises ValueError with what a look must be."""
    attributes: set[str] = set()
    foreground = background = None
    words = iter(look.lower().split())
    for word in words:
        if word in ATTRIBUTES:
            attributes.add(word)
        elif word == "on":
            background = _colour(next(words, ""))
        else:
            foreground = _colour(word)
    return attributes, foreground, background


def rgb_of(index: int) -> Rgb:
    """The colour of a palette index from 16 up, which all terminals agree on."""
    if index >= 232:
        return (grey := 8 + 10 * (index - 232)), grey, grey
    index -= 16
    return _LEVELS[index // 36], _LEVELS[index // 6 % 6], _LEVELS[index % 6]


def _reduced(colour: Colour, colours: int) -> Colour:
    if colour is None or not colours:
        return None
    if isinstance(colour, int) and (colour < 16 or colours >= 256):
        return colour % colours
    rgb = rgb_of(colour) if isinstance(colour, int) else colour
    if colours == TRUE_COLOUR:
        return rgb
    if colours == 256:
        return min(
            range(16, 256), key=lambda n: sum((a - b) ** 2 for a, b in zip(rgb, rgb_of(n), strict=True))
        )
    # By hue, because the nearest of sixteen by distance turns every pastel grey.
    low, high = min(rgb), max(rgb)
    if high - low < 40:
        return _nearest_grey(high, colours)
    return sum(bit for bit, level in zip((1, 2, 4), rgb, strict=True) if level > (low + high) / 2)


def _nearest_grey(level: int, colours: int) -> Colour:
    if level < 64:
        return _BLACK
    if level > 176:
        return _WHITE
    return _GREY if colours > 8 else None


def _code(colour: Colour, base: int) -> str:
    if colour is None:
        return ""
    if isinstance(colour, tuple):
        return f"{base + 8};2;{';'.join(map(str, colour))}"
    if colour >= 16:
        return f"{base + 8};5;{colour}"
    # The bright ones start at 90 and 100.
    return str(base + colour if colour < 8 else base + 60 + (colour - 8))


class Palette(dict[str, Pen]):
    """Each style's pen, worked out when it is first used."""

    def __init__(
        self, theme: Mapping[str, str], colours: int, attributes: frozenset[str], links: bool = False
    ) -> None:
        self._links = links
        self._theme = theme
        self._colours = colours
        self._attributes = attributes

    def __missing__(self, style: str) -> Pen:
        if len(self) > _CACHED_STYLES:  # Each link makes another.
            self.clear()
        roles = (word for word in style.split() if not word.startswith(LINK_MARK))
        attributes, *wanted = parse(" ".join(self._theme.get(role, role) for role in roles))
        foreground, background = (_reduced(colour, self._colours) for colour in wanted)
        if background is not None and foreground == background:  # Two colours fell together.
            foreground = _WHITE if background in (_BLACK, _BLUE, _GREY) else _BLACK
        codes = frozenset(ATTRIBUTES[name] for name in attributes & self._attributes)
        link = link_of(style) if self._links else ""
        self[style] = Pen(codes, _code(foreground, _FOREGROUND), _code(background, _BACKGROUND), link)
        return self[style]
