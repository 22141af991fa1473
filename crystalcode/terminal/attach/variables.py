"""The environment variables that belong to a terminal or a login, and so change with it."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping

from crystalcode.terminal.detect import PREFIX
from display.screen.capabilities import OVERRIDES

# Later commands get these too.
LOGIN = (
    *("SSH_AUTH_SOCK", "SSH_AGENT_PID", "SSH_CLIENT", "SSH_CONNECTION", "SSH_TTY", "KRB5CCNAME"),
    *("DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS"),
)
EVERY = (
    *LOGIN,
    *("TERM", "COLORTERM", "COLORFGBG", "NO_COLOR", "TMUX", "STY", "LANG", "LC_ALL", "LC_CTYPE"),
    *("VISUAL", "EDITOR"),
    *(PREFIX + name for name in OVERRIDES),
)


def own() -> dict[str, str]:
    found = {name: os.environ[name] for name in EVERY if name in os.environ}
    # Only this process can tell whether it was Python that set LC_CTYPE, over a C locale.
    character_type = found.pop("LC_CTYPE", "")
    if character_type and not (found.get("LC_ALL") or (character_type == "C.UTF-8" and sys.flags.utf8_mode)):
        found["LC_ALL"] = character_type
    return found


def renewed(old: Mapping[str, str], new: Mapping[str, str], names: tuple[str, ...]) -> dict[str, str]:
    kept = {name: value for name, value in old.items() if name not in names}
    return kept | {name: new[name] for name in names if name in new}
