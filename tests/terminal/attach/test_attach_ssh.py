"""A dropped link, with a real ssh and an sshd of the test's own."""

import getpass
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys

import pytest

from tests.support.attaching import await_record, children, none_left
from tests.support.dialects import Say, call
from tests.support.product import CRYSTAL, wait_until
from tests.support.screen import KEYS_SHOWN, draft_is, held, open_screen, say

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
pytestmark = pytest.mark.skipif(
    not (SSHD and shutil.which("ssh") and sys.platform == "linux")
    or (os.geteuid() == 0 and not os.path.isdir("/run/sshd")),
    reason="needs Linux, ssh and sshd, which as root needs /run/sshd",
)


@pytest.fixture
def sshd(product, tmp_path):
    """The server's process, and the command that logs in to it."""
    for key in ("host", "client"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / key], check=True)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    (tmp_path / "known").write_text(f"[127.0.0.1]:{port} {(tmp_path / 'host.pub').read_text()}")
    (tmp_path / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {tmp_path}/host\nAuthorizedKeysFile {tmp_path}/client.pub\n"
        "PidFile none\nStrictModes no\nUsePAM no\nAuthenticationMethods publickey\nPermitUserRC no\n"
    )
    log = tmp_path / "sshd.log"
    options = (f"UserKnownHostsFile={tmp_path}/known", "BatchMode=yes", "IdentitiesOnly=yes")
    variables = [f"{name}={value}" for name, value in product.env.items()]
    remote = f"cd {shlex.quote(str(product.workspace))} && exec env {shlex.join(variables)} 'PS1=remote> ' "
    login = [
        *("ssh", "-tt", "-F", os.devnull, "-i", str(tmp_path / "client"), "-p", str(port)),
        *(f"-o{option}" for option in options),
        *(f"{getpass.getuser()}@127.0.0.1", f"{remote} bash --norc -i"),
    ]
    with (
        none_left(product),
        subprocess.Popen([SSHD, "-D", "-f", tmp_path / "sshd_config", "-E", log]) as server,
    ):
        try:
            wait_until(lambda: log.exists() and "Server listening" in log.read_text())
            yield server, login
        finally:
            server.terminate()


def test_a_turn_survives_a_killed_ssh(product, server, sshd):
    daemon, login = sshd
    go_on = held(server, call("bash", command="touch made"), Say("The turn has ended."))
    with open_screen(product, command=login, ready="") as first:
        first.wait_for("remote>")
        say(first, shlex.quote(CRYSTAL), "── ")
        first.type("go", "enter", "my draft")
        draft_is(first, "my draft")
        first.wait_until(lambda: server.requests)
        os.kill(first.pid, signal.SIGKILL)
    await_record(product, activity="working", attached=False)
    wait_until(lambda: not children(daemon.pid))  # Nothing keeps the old login open.
    go_on.set()
    await_record(product, activity="waiting")
    with open_screen(product, command=login, ready="", size=(100, 30)) as second:
        second.wait_for("remote>")
        say(second, f"{shlex.quote(CRYSTAL)} attach; echo code $?", KEYS_SHOWN)
        assert second.rows[-1] == "Work › my draft" and not (product.workspace / "made").exists()
        second.type("y")
        second.wait_for("The turn has ended.")
        second.type("ctrl+u")
        say(second, "/quit", "code 0")
        assert "Session saved" in second.text and (product.workspace / "made").exists()
        second.type("exit", "enter")
        assert second.wait_for_exit() == 0
