"""Finds out, once and by trying it, whether this system can confine a command."""

from __future__ import annotations

import errno
import os
import sys
from functools import cache

from crystalcode.base.errors import reason
from crystalcode.base.record import Record

_NO_LANDLOCK = {
    errno.ENOSYS: "this kernel has no Landlock (Linux 5.13 or later has), or a container hides it",
    errno.EOPNOTSUPP: "Landlock is turned off in this kernel (the boot option lsm= turns it on)",
    errno.EPERM: "the container's seccomp profile refuses Landlock (a newer runtime allows it)",
}


class Support(Record):
    abi: int  # Landlock's version; 0 if there can be no sandbox.
    problem: str = ""


@cache
def support() -> Support:
    system, machine = os.uname().sysname, os.uname().machine
    if system != "Linux":
        return Support(0, f"it needs Linux, and this is {system}")
    try:
        from crystalcode.engine.shell.sandbox import kernel, seccomp
    except (ImportError, OSError):
        return Support(0, "this Python has no working ctypes module")
    if machine not in seccomp.ARCHITECTURES or sys.maxsize < 1 << 32:
        return Support(0, f"it needs a 64-bit Python on {' or '.join(seccomp.ARCHITECTURES)}")
    try:
        abi = kernel.landlock_abi()
    except OSError as error:
        return Support(0, _NO_LANDLOCK.get(error.errno or 0, f"Landlock fails ({reason(error)})"))

    def denies() -> bool:
        ruleset = kernel.new_ruleset(1 << 3, 0)  # Listing folders, allowed nowhere.
        try:
            kernel.restrict(ruleset, seccomp.program(machine, seccomp.Allowed(abi), ()), False)
        finally:
            os.close(ruleset)
        try:
            os.listdir("/")
        except PermissionError:
            return True
        return False

    try:
        return Support(abi) if kernel.on_own_thread(denies) else Support(0, "Landlock denies nothing here")
    except OSError as error:
        return Support(0, f"the kernel refuses to confine a thread ({reason(error)})")
