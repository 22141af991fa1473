"""A conversation as process 1 of a PID namespace, on a terminal."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

from tests.support.container import children
from tests.support.dialects import Say
from tests.support.product import CRYSTAL
from tests.support.screen import draft_is, idle, open_screen, say
from tests.support.server import HANG

NAMESPACE = ["unshare", "--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc"]
# As in `docker run -t`, process 1 leads the session that owns the terminal.
CONTAINER = [*NAMESPACE, "setsid", "--ctty"]
# The orphan outlives its parent, and answers signal 0 until it is collected.
ORPHAN = """
orphan=$(sh -c '(while kill -0 $$; do sleep 0.01; done) >/dev/null 2>&1 & echo $!')
for _ in $(seq 100); do
    kill -0 "$orphan" 2>/dev/null || { echo "It was collected"; exit 7; }
    sleep 0.05
done
echo "It was left"
"""
# Only root may take a terminal from its session, so the session that opened it lets go first.
LET_GO = """
import fcntl, os, signal, sys, termios
signal.signal(signal.SIGHUP, signal.SIG_IGN)
fcntl.ioctl(0, termios.TIOCNOTTY)
for number in (signal.SIGHUP, signal.SIGPIPE):
    signal.signal(number, signal.SIG_DFL)
os.execvp(sys.argv[1], sys.argv[1:])
"""


@pytest.fixture
def contained(product):
    if not (shutil.which("unshare") and shutil.which("setsid")):
        pytest.skip("a container needs Linux, unshare and setsid")
    if problem := subprocess.run([*NAMESPACE, "true"], capture_output=True, text=True).stderr:
        pytest.skip(f"namespaces are not allowed here: {problem}")
    product.write("orphan.sh", ORPHAN)

    def opened(*command, **options):
        return open_screen(product, command=[sys.executable, "-c", LET_GO, *CONTAINER, *command], **options)

    return opened


def collects_an_orphan(terminal):
    say(terminal, "!sh orphan.sh", "It was ")
    return "It was collected" in terminal.text


def test_the_full_screen(contained, server):
    server.script += [Say("Hello."), HANG]
    with contained(CRYSTAL) as terminal:
        assert collects_an_orphan(terminal)
        terminal.wait_for("exit 7")
        say(terminal, "hi", "Hello.")
        idle(terminal)
        terminal.type("wait", "enter")
        terminal.wait_until(server.hanging.is_set)
        terminal.type("ctrl+c")
        draft_is(terminal, "wait")  # Taken back.
        terminal.resize(100, 30)
        terminal.wait_until(lambda: len(terminal.rows[28]) == 100)
        painted = terminal.output.count(b"\x1b[2J")
        terminal.type("ctrl+z")  # No shell could bring it back, so it must not stop.
        terminal.wait_until(lambda: terminal.output.count(b"\x1b[2J") > painted)
        terminal.type("ctrl+u")
        say(terminal, "/detach", "it is process 1")
        os.kill(*children(terminal.pid), signal.SIGTERM)
        assert terminal.wait_for_exit() == 0 and terminal.restored
        assert "--resume" in terminal.text


@pytest.mark.parametrize("ending", ["SIGTERM", "hang-up"])
def test_line_by_line(contained, product, server, ending):
    server.script += [Say("Hello."), HANG]
    with contained(CRYSTAL, "--plain", ready="") as terminal:
        terminal.wait_for("Work>")
        assert collects_an_orphan(terminal)
        say(terminal, "hi", "Hello.")
        terminal.type("wait", "enter")
        terminal.wait_until(server.hanging.is_set)
        terminal.type("ctrl+c")
        terminal.wait_for("Interrupted.\n\nWork>")
        terminal.watch(0.1)
        assert "again to exit" not in terminal.text  # One key is one signal.
        if ending == "SIGTERM":
            os.kill(*children(terminal.pid), signal.SIGTERM)
        else:
            terminal.hang_up()
        assert terminal.wait_for_exit() == 0
    (saved,) = product.home.glob("sessions/*.jsonl")
    assert "Hello." in saved.read_text()


def test_under_a_shell_that_is_process_1_a_session_still_detaches(contained):
    with contained("sh", "-c", '"$0"; exit', CRYSTAL) as terminal:
        say(terminal, "/detach", "The session goes on")
        assert terminal.wait_for_exit() == 0
