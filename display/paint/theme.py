"""The roles that text can have, and their built-in looks.

These use the terminal's own foreground and palette, never a background. `default` serves until the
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
    "added": "green",
    "removed": "red",
}
THEMES = {
    "default": DEFAULT,
    "dark": DEFAULT | {"warning": "yellow", "number": "yellow"},
    "light": DEFAULT | {role: look.replace("cyan", "blue") for role, look in DEFAULT.items()},
}
