"""The full-screen front end on an emulated terminal."""

import threading

from display.testing import Terminal
from tests.support.dialects import Say, chat
from tests.support.product import CRYSTAL
from tests.support.server import Raw

KEYS_SHOWN = "Y Once"


def open_screen(product, *arguments, command=None, env=None, ready="── ", **options):
    """Returns once the session is open, unless `ready` is empty."""
    terminal = Terminal(
        command or [CRYSTAL, *arguments], env={**product.env, **(env or {})}, cwd=product.workspace, **options
    )
    try:
        terminal.wait_until(
            lambda: not ready or any(row[2:] and row.startswith((ready, "-- ")) for row in terminal.rows)
        )
    except BaseException:
        terminal.close()
        raise
    return terminal


def say(terminal, message, awaited):
    terminal.type(message, "enter")
    terminal.wait_for(awaited)


def held(server, *after):
    """A reply that stops after its first word until the event is set."""
    go_on = threading.Event()
    server.script += [Raw([*chat(Say("Begun. "))[:1], go_on, *chat(after[0])]), *after[1:]]
    return go_on


def idle(terminal):
    """Until the progress row is empty."""
    terminal.wait_until(lambda: terminal.rows[-3] == "")


def draft_is(terminal, text):
    terminal.wait_until(lambda: terminal.rows[-1][7:] == text)
