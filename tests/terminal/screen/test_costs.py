"""What a start, a key and a frame cost, by counting. Raise a bound only for something worth the time."""

import json
import random
import re
import subprocess
import sys
import sysconfig
import threading

import pytest

from tests.support.dialects import Say, chat
from tests.support.product import CRYSTAL, ROOT
from tests.support.screen import idle, open_screen, say
from tests.support.server import HANG, Raw

MOST_OWN_MODULES = 43
# Public and top-level, from Python 3.10 to 3.13. Built-in ones cost next to nothing, and are not listed.
STANDARD_MODULES = """
    __future__ abc bisect codecs collections contextlib copyreg encodings enum fcntl functools genericpath io
    keyword linecache math operator os posixpath re reprlib select signal sre_compile sre_constants sre_parse
    stat termios types warnings zipimport
"""
# The real command. After each turn of its loop it says, by way of the clipboard, what it has done so far.
WATCHED = """
import json
from crystalcode.cli.main import main
from crystalcode.terminal.screen import frame
from crystalcode.terminal.screen.app import App
from display.screen import clipboard
from display.transcript.viewport import Viewport

counts = {"keys": 0, "transcripts": 0, "bars": 0}

def count(owner, name, kind):
    original = getattr(owner, name)
    def counted(*arguments):
        counts[kind] += 1
        return original(*arguments)
    setattr(owner, name, counted)

def step(app, original=App._step):
    original(app)
    settled = not (app._stale or app.state.has_mail or app.screen.behind)
    report = {**counts, "size": app.screen.size, "settled": settled}
    app.screen.tty.write(clipboard.request(json.dumps(report), False))

count(App, "_press", "keys")
count(Viewport, "rows", "transcripts")
count(frame, "_bars", "bars")
App._step = step
main()
"""
REPORT = re.compile(rb"\x1b\]52;[^\x07]*\x07")
PAGE = "".join(f"Line {number} of a reply that fills the screen.\n" for number in range(30))


def watched(product, **options):
    return open_screen(product, command=[sys.executable, "-c", WATCHED], **options)


def settled(terminal, **wanted):
    """The counts, once they are as wanted and all is painted."""
    wanted = {"settled": True, **wanted}
    terminal.wait_until(lambda: wanted.items() <= json.loads(terminal.clipboard or "{}").items())
    return json.loads(terminal.clipboard)


def press(terminal, *keys):
    """One at a time, so that each gets a frame of its own."""
    for key in keys:
        before = settled(terminal)["keys"]
        terminal.type(key)
        settled(terminal, keys=before + 1)


def frames(terminal):
    return [data for data in REPORT.split(terminal.output)[:-1] if data]


def cells(terminal):
    columns, lines = settled(terminal)["size"]
    return [
        [terminal.cell(y, x) for x in range(columns) if terminal.cell(y, x).text != " "] for y in range(lines)
    ]


def test_modules_and_bytes_up_to_the_first_frame(product):
    # Without `site`, whose .pth files would load some modules for us and so hide them.
    command = [sys.executable, "-S", "-X", "importtime", CRYSTAL]
    path = {"PYTHONPATH": f"{ROOT}:{sysconfig.get_path('purelib')}"}
    with open_screen(product, command=command, env=path, ready="") as terminal:
        terminal.wait_until(lambda: b"? help" in terminal.output)
        before = terminal.output.partition(b"? help")[0].decode()
    loaded = re.findall(r"import time: +\d+ \| +\d+ \| +(\S+)", before)
    own = [name for name in loaded if name.startswith(("crystalcode", "display"))]
    assert "crystalcode.terminal.screen.app" in own and len(own) <= MOST_OWN_MODULES, " ".join(own)
    assert [name for name in own if name.startswith("crystalcode.engine")] == []
    others = {name.partition(".")[0] for name in loaded if name not in own and not name.startswith("_")}
    assert others - {*STANDARD_MODULES.split(), *sys.builtin_module_names} == set()


def test_no_annotation_is_compiled_before_the_first_frame():
    """A NamedTuple compiles those that are postponed, and the first `compile` of a process takes 1.5 ms."""
    code = """
import builtins, crystalcode.cli.main
modes, compile = [], builtins.compile
builtins.compile = lambda *given, **named: modes.append(given[2]) or compile(*given, **named)
import crystalcode.terminal.screen.app
print(modes.count("eval"))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "0\n"


def test_bytes_of_the_first_frame(product):
    with watched(product) as terminal:
        first = frames(terminal)[0]
    assert b"Ask anything" in first and len(first) <= 480  # With the modes that are set before it.


def test_a_letter_is_one_byte_and_rebuilds_nothing_above_the_draft(product, server):
    server.script.append(Say(PAGE))
    with watched(product) as terminal:
        say(terminal, "go", "Line 29")
        idle(terminal)
        terminal.watch(0.2)
        press(terminal, "a")
        before, painted = settled(terminal), len(frames(terminal))
        press(terminal, *"bc def")
        assert frames(terminal)[painted:] == [letter.encode() for letter in "bc def"]
        assert settled(terminal) == before | {"keys": before["keys"] + 6}
        press(terminal, "ctrl+l")  # The counts do count.
        assert all(settled(terminal)[kind] > before[kind] for kind in ("transcripts", "bars"))


def test_bytes_of_a_spinner_tick(product, server):
    server.script.append(HANG)
    with watched(product) as terminal:
        say(terminal, "go", "Waiting For Model")
        terminal.wait_until(server.hanging.is_set)
        painted = len(frames(terminal))
        terminal.wait_until(lambda: len(frames(terminal)) >= painted + 7)
        ticks = sorted(map(len, frames(terminal)[painted:]))
    assert ticks[len(ticks) // 2] <= 16  # The median, since some also move a clock.


def test_bytes_of_a_line_that_a_stream_scrolls_in(product, server):
    lines = [f"{word} is one more line, and much like the last.\n" for word in ("Ash", "Elm", "Oak")]
    gates = [threading.Event() for _ in lines]
    first, *others = (chat(Say(text, step=len(text)))[0] for text in (PAGE, *lines))
    server.script.append(
        Raw([first, *(part for pair in zip(gates, others, strict=True) for part in pair), HANG])
    )
    costs = []
    with watched(product) as terminal:
        say(terminal, "go", "Line 29")
        for gate, line in zip(gates, lines, strict=True):
            top = terminal.rows[0]
            gate.set()
            terminal.wait_until(lambda line=line: line[:3].encode() in b"".join(frames(terminal)))
            assert terminal.rows[0] != top
            costs += [len(data) - len(line) for data in frames(terminal) if line[:3].encode() in data]
    assert min(costs) <= 55  # Beyond the text. The least, since the spinner and the clocks share some frames.


@pytest.mark.parametrize("seed", range(2))
def test_after_any_mix_of_keys_the_screen_is_as_a_repaint_leaves_it(product, server, seed):
    for name in ("apple.py", "apricot.py", "berry.py"):
        product.write(name, "")
    server.script.append(Say(PAGE))
    chance, clear = random.Random(seed), ("ctrl+e", "ctrl+u")
    moves = {
        "letters": lambda: press(terminal, *chance.choices("ap 中", k=3)),
        "commands": lambda: press(terminal, *clear, *chance.choice(["/", "/mo", "/mz", "/theme "])),
        "paths": lambda: press(terminal, *chance.choice([" @", " @ap", " @apz", " @b "])),
        "wrap": lambda: wrap(),
        "hint": lambda: press(terminal, *clear, "ctrl+d", "a"),  # Ctrl+L would end the hint itself.
        "erase": lambda: press(terminal, "backspace", "backspace"),
        "resize": lambda: resize(chance.randint(20, 50), chance.randint(5, 20)),
    }

    def resize(*size):
        terminal.resize(*size)
        settled(terminal, size=list(size))

    def wrap():
        before = settled(terminal)
        room = max(0, before["size"][0] - terminal.cursor[1] - 3)
        terminal.type("w" * room)
        settled(terminal, keys=before["keys"] + room)
        press(terminal, *"wwww")

    with watched(product, size=(40, 14), env={"CRYSTAL_QUERIES": "off"}) as terminal:
        say(terminal, "go", "Line 29")
        idle(terminal)
        press(terminal, "@")
        terminal.wait_for("berry.py")  # The paths are listed by now.
        for _ in range(6):
            for name in chance.sample(list(moves), len(moves)):
                moves[name]()
                if chance.random() < 0.7:
                    shown = terminal.rows, terminal.cursor, cells(terminal)
                    press(terminal, "ctrl+l")
                    assert (terminal.rows, terminal.cursor, cells(terminal)) == shown, name
