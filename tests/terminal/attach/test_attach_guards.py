"""Who may attach, and what becomes of the processes that a session's commands leave behind."""

import os
import shlex
import socket
import subprocess
import sys
import threading

import pytest

from crystalcode.base.errors import UserError
from crystalcode.terminal.attach import attach_socket, descendants
from crystalcode.terminal.attach.channel import Channel, decode, encode
from crystalcode.terminal.attach.registry import FOLDER, Registry, SessionRecord
from tests.support.attaching import await_record, children, none_left, session_pid, status
from tests.support.product import CRYSTAL, wait_until
from tests.support.screen import open_screen, say

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can detach")
# It leaves its session and its parent, and has a terminal and an environment of its own.
STRAY = """
import os, pty, sys, time
parent = os.getpid()
if os.fork():
    sys.exit()
os.setsid()
while os.getppid() == parent:
    time.sleep(0.01)
pid, terminal = pty.fork()
if not pid:
    os.execve(sys.argv[1], [sys.argv[1], "attach", "--home", sys.argv[2]], {"TERM": "xterm"})
os.waitpid(pid, 0)
with open("part", "wb") as file:
    file.write(b"%d " % os.getppid() + os.read(terminal, 4096))
os.rename("part", "told")
"""
REAPING = """
import os, subprocess, time
from crystalcode.terminal.attach import descendants
descendants._GRACE_SECONDS = 0
below = descendants.Descendants()
ours = subprocess.Popen(["sh", "-c", "sleep 0.1 & setsid sleep 0.1 & exit 7"], start_new_session=True)
while len(descendants._ended_children()) < 3:
    time.sleep(0.01)
below.reap()
print(list(descendants._ended_children()) == [ours.pid], ours.wait())
"""


def test_a_process_that_the_session_started_is_refused_and_collected(product):
    product.write("stray.py", STRAY)
    with none_left(product), open_screen(product, "--approval", "full") as terminal:
        pid = session_pid(terminal)
        await_record(product)
        terminal.type("!" + shlex.join([sys.executable, "stray.py", CRYSTAL, str(product.home)]), "enter")
        terminal.wait_until((product.workspace / "told").exists)
        assert (product.workspace / "told").read_text().startswith(f"{pid} A process that a session started")
        wait_until(lambda: not children(pid))
        say(terminal, "/quit", "Session saved")


def test_orphans_are_collected_but_no_exit_code_is_stolen():
    assert subprocess.run([sys.executable, "-c", REAPING], capture_output=True).stdout == b"True 7\n"


@pytest.mark.parametrize(
    ("below", "limit", "admitted"),
    [
        (False, 10, True),
        (True, 10, False),  # Root raised its limit.
        (False, 9, False),  # Another session's, or one that outlived an earlier process.
        (None, 10, True),
        (None, 9, False),
        (None, None, False),
        (False, None, True),
    ],
)
def test_ancestry_and_the_inherited_mark_both_count(monkeypatch, below, limit, admitted):
    judge = object.__new__(descendants.Descendants)
    judge._mark = 9
    monkeypatch.setattr(descendants, "_is_below_us", lambda pid: below)
    monkeypatch.setattr(descendants, "_lock_limit", lambda pid: limit)
    assert judge.is_outsider(os.getpid()) == admitted
    assert not judge.is_outsider(0) and not status(0)


@pytest.fixture
def address(product):
    return Registry(str(product.home), create=True).address("test")


def test_another_user_is_refused(address, monkeypatch):
    arrivals, me = [], os.geteuid()
    opened = attach_socket.AttachSocket(address, lambda pid: True, arrivals.append)
    monkeypatch.setattr(os, "geteuid", lambda: me + 1)
    with socket.socket(socket.AF_UNIX) as caller:
        caller.connect(address)
        assert decode(caller.recv(4096).strip())[0] == "refused" and not arrivals
    opened.shut()


@pytest.mark.parametrize(("stranger", "said"), [(1, "another user's"), (0, "Another release")])
def test_the_terminal_goes_to_no_other_user_or_version(address, monkeypatch, stranger, said):
    got, me = [], os.geteuid()

    def serve():
        with listener.accept()[0] as connection:
            if not stranger:
                connection.sendall(encode("crystal", "0"))
            got.append(socket.recv_fds(connection, 4096, 3)[:2])

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen()
        (thread := threading.Thread(target=serve)).start()
        monkeypatch.setattr(os, "geteuid", lambda: me + stranger)
        with pytest.raises(UserError, match=said):
            attach_socket.hand_over(address)
        thread.join()
    assert got == [(b"", [])]


@pytest.mark.parametrize("hello", [b"nonsense\n", encode("attach", "TERM=xterm")])
def test_a_caller_without_a_terminal_is_refused(address, hello):
    opened = attach_socket.AttachSocket(address, lambda pid: True, pytest.fail)
    with socket.socket(socket.AF_UNIX) as caller, open(os.devnull) as nothing:
        caller.connect(address)
        assert caller.recv(4096) == encode("crystal", attach_socket.VERSION)
        socket.send_fds(caller, [hello], [nothing.fileno()] * 3)
        assert "needs a terminal" in decode(caller.recv(4096).strip())[1]
    opened.shut()


def test_the_folder_is_made_private_and_must_be_ours(product, monkeypatch):
    (product.home / "attach").mkdir(0o755)
    product.save("attach/damaged.json", "[1")
    assert Registry(str(product.home), create=False).records() == {}
    assert (product.home / "attach").stat().st_mode & 0o777 == 0o700 and not os.listdir(
        product.home / "attach"
    )
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    with pytest.raises(PermissionError):
        Registry(str(product.home), create=False)


def test_messages_survive_any_split():
    wire = encode("run", "two words\n", "", "\udcff") + encode("stop")
    reader, writer = os.pipe()
    channel = Channel(reader, writer)
    for cut in range(len(wire)):
        heard = []
        for part in (wire[:cut], wire[cut:]):
            os.write(writer, part)
            heard += channel.receive()
        assert heard == [["run", "two words\n", "", "\udcff"], ["stop"]]
    channel.close()


@pytest.mark.parametrize("is_ours", [True, False])
def test_only_this_hosts_dead_records_are_removed(product, is_ours):
    registry = Registry(str(product.home), create=True)
    record = SessionRecord("a" * 32, "/w", "idle", host=os.uname().nodename if is_ours else "another")
    product.save(f"{FOLDER}/0123.json", record._asdict())
    registry.records()
    assert (product.home / FOLDER / "0123.json").exists() != is_ours
