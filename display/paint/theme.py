"""The roles that text can have, and their built-in looks.

Where the background is known and there are 256 colours, text has at least 4.5 times the contrast of what is
behind it. Otherwise the looks use the terminal's own palette, and no tint. `default` serves until the
background is known, so it avoids yellow, which is lost on white, and blue, which is lost on black.
"""

DEFAULT = {
    "accent": "cyan",
    "muted": "dim",
    "border": "dim",
    "success": "green",
    "warning": "magenta",
    "error": "red",
    "user": "bold",
    "user-row": "",
    "thinking": "dim italic",
    "selected": "bold cyan",
    "match": "reverse",
    "heading": "bold",
    "link": "underline",
    "quote": "italic",
    "code": "cyan",
    "keyword": "magenta",
    "string": "green",
    "number": "cyan",
    "name": "cyan",
    "comment": "dim",
    "added": "bold green",
    "removed": "bold red",
    "added-row": "",
    "removed-row": "",
    "added-word": "reverse",
    "removed-word": "reverse",
}
THEMES = {
    "default": DEFAULT,
    "dark": DEFAULT | {"warning": "yellow", "number": "yellow"},
    "light": DEFAULT | {role: look.replace("cyan", "blue") for role, look in DEFAULT.items()},
}
# What stands for each word of those looks, by the colours that there are. Many terminals ignore `dim`.
_WITH_16 = {
    "default": {"dim": "bright-black"},
    "dark": {"dim": "bright-black", "red": "bright-red", "magenta": "bright-magenta"},
    "light": {"dim": "bright-black"},
}
_WITH_256 = {
    "default": {"dim": "243"},
    "dark": {"dim": "248", "red": "210", "green": "150", "yellow": "222", "magenta": "219", "cyan": "116"},
    "light": {"dim": "240", "red": "124", "green": "22", "magenta": "90", "blue": "25"},
}
_TINTED = ("user-row", "added-row", "removed-row", "added-word", "removed-word")
_TINTS = {"dark": ("236", "22", "52", "28", "124"), "light": ("254", "194", "224", "157", "217")}
_TRUE_TINTS = {
    "dark": ("#2c2f36", "#16301f", "#3d1b1e", "#1f6434", "#8a2a30"),
    "light": ("#e9ebef", "#e2f8e6", "#ffe9e7", "#a4e8b3", "#ffb8b3"),
}


def looks(name: str, colours: int) -> dict[str, str]:
    """A built-in theme, as a terminal with so many colours shows it best."""
    words = _WITH_256[name] if colours >= 256 else _WITH_16[name] if colours >= 16 else {}
    found = {
        role: " ".join(words.get(word, word) for word in look.split()) for role, look in THEMES[name].items()
    }
    if colours >= 256 and name in _TINTS:
        tints = (_TINTS if colours == 256 else _TRUE_TINTS)[name]
        ink = "231" if name == "dark" else "16"  # On the stronger tint, syntax colours would be faint.
        found |= {
            role: f"{ink} " * role.endswith("word") + f"on {tint}"
            for role, tint in zip(_TINTED, tints, strict=True)
        }
        if (name, colours) == ("dark", 256):  # The darkest green of the 256 is still bright.
            found["comment"] = "252 italic"
    return found
