"""The environment variables that belong to a terminal or a login, and so change with it."""

from __future__ import annotations

import os
from collections.abc import Mapping

from crystalcode.terminal.detect import PREFIX
from display.screen.capabilities import OVERRIDES, encoding_of, locale_of

# Later commands get these too.
LOGIN = (
    *("SSH_AUTH_SOCK", "SSH_AGENT_PID", "SSH_CLIENT", "SSH_CONNECTION", "SSH_TTY", "KRB5CCNAME"),
    *("DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS"),
)
EVERY = (
    *LOGIN,
    *("TERM", "COLORTERM", "COLORFGBG", "NO_COLOR", "TMUX", "STY", "LANG", "LC_ALL", "LC_CTYPE"),
    *("TERM_PROGRAM", "VTE_VERSION", "VISUAL", "EDITOR"),
    *(PREFIX + name for name in OVERRIDES),
)


def own() -> dict[str, str]:
    found = {name: os.environ[name] for name in EVERY if name in os.environ}
    # Only this process can tell whether Python set LC_CTYPE, and what a name with no suffix means here.
    found.pop("LC_CTYPE", None)
    if locale := locale_of(os.environ):
        name, at, variant = locale.partition("@")
        is_plain = "." in name or name in ("C", "POSIX", "UTF-8")
        found["LC_ALL"] = locale if is_plain else f"{name}.{encoding_of(locale).upper()}{at}{variant}"
    return found


def renewed(old: Mapping[str, str], new: Mapping[str, str], names: tuple[str, ...]) -> dict[str, str]:
    kept = {name: value for name, value in old.items() if name not in names}
    return kept | {name: new[name] for name in names if name in new}
