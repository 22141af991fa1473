"""Has the real kernel refuse a system call, as a container's profile does.

As a script, given the call, the error and a command line, it runs that command so.
"""

import os
import sys

from crystalcode.engine.shell.sandbox import kernel
from crystalcode.engine.shell.sandbox import seccomp as bpf

LANDLOCK = 444
UNSHARE = {"x86_64": 272, "aarch64": 97}.get(os.uname().machine)


def refuse_call(number, error):
    refusal = bpf._op(bpf._LOAD, 0) + bpf._op(bpf._IF_EQUAL, number, 0, 1) + bpf._fail(error)
    kernel.install_filter(refusal + bpf._op(bpf._RETURN, bpf._ALLOW))


def refusing(number, error):
    """The start of a command line."""
    return [sys.executable, "-I", __file__, str(number), str(error)]


if __name__ == "__main__":
    refuse_call(int(sys.argv[1]), int(sys.argv[2]))
    os.execv(sys.argv[3], sys.argv[3:])
