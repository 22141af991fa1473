"""Runs commands for a test, as a given user and with a given Landlock version. One JSON line each way."""

import errno
import json
import os
import shutil
import subprocess  # noqa: F401
import sys
import tempfile  # noqa: F401

from crystalcode.conversation import Cancel
from crystalcode.engine.config.home import Home
from crystalcode.engine.shell import processes  # noqa: F401
from crystalcode.engine.shell.hazards import plain
from crystalcode.engine.shell.runner import Shell
from crystalcode.engine.shell.sandbox import (
    confine,  # noqa: F401
    helper_client,  # noqa: F401
    kernel,
    probe,
)
from crystalcode.engine.workspace.fence import Fence
from tests.support.kernels import UNSHARE, refuse_call


def main(user, version, has_namespaces):
    if user != os.geteuid():
        os.setgroups([])
        os.setgid(user)
        os.setuid(user)
        kernel._call("prctl", 4, 1, 0, 0, 0)  # Dumpable again, like a process that the user started.
    if not os.access(sys.executable, os.X_OK):
        sys.executable = shutil.which("python3")
    if not has_namespaces:
        refuse_call(UNSHARE, errno.EPERM)
    assert probe.support().abi >= version
    probe.support = lambda: probe.Support(version)
    os.environ["SESSION"] = str(os.getpid())
    home, shell = Home(), Shell(set(), print)
    for line in sys.stdin:
        level, command, workspace, rules = json.loads(line)
        level, _, network = level.partition("+")
        fence = Fence(workspace, home, [os.path.expanduser("~/key")])
        fence.rules, fence.skill_folders = rules, [home.path("skills")]
        output, guard = bytearray(), shell.sandbox(fence).guard
        with guard.running(confined=level != "off"):
            process = shell.start(
                command, fence, plain(command)._replace(sandbox=level, network=bool(network))
            )
            process.run(output.extend, 30, Cancel())
        taken, failures = guard.collect()
        answer = process.exit_code, output.decode(), [fence.shown(change.path) for change in taken] + failures
        print(json.dumps(answer), flush=True)
    shell.close()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
