"""Runs commands for a test, as a given user and with a given Landlock version. One JSON line each way."""

import json
import os
import shutil  # noqa: F401 (loaded now: the other user may not be able to read this Python)
import subprocess  # noqa: F401
import sys
import tempfile  # noqa: F401

from crystalcode.conversation import Cancel
from crystalcode.engine.config.home import Home
from crystalcode.engine.shell import processes  # noqa: F401
from crystalcode.engine.shell.runner import Shell
from crystalcode.engine.shell.sandbox import (
    kernel,
    probe,
)
from crystalcode.engine.workspace.fence import Fence


def main(user, version):
    if user != os.geteuid():
        os.setgroups([])
        os.setgid(user)
        os.setuid(user)
        kernel._call("prctl", 4, 1, 0, 0, 0)  # Dumpable again, like a process that the user started.
    assert probe.support().abi >= version
    probe.support = lambda: probe.Support(version)
    home, shell = Home(), Shell(set(), print)
    for line in sys.stdin:
        level, command, workspace, rules = json.loads(line)
        fence = Fence(workspace, home, [os.path.expanduser("~/key")])
        fence.rules, fence.skill_folders = rules, [home.path("skills")]
        output, guard = bytearray(), shell.sandbox(fence).guard
        with guard.running(confined=level != "off"):
            process = shell.start(command, fence, level)
            process.run(output.extend, 30, Cancel())
        taken, failures = guard.collect()
        answer = process.exit_code, output.decode(), [fence.shown(change.path) for change in taken] + failures
        print(json.dumps(answer), flush=True)
    shell.close()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
