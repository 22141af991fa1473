"""The system calls that confine a thread, and with it every process that it starts."""

from __future__ import annotations

import ctypes
import os
import struct
import threading
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # The same on every architecture.
_SECCOMP = {"x86_64": 317, "aarch64": 277}
_GET_DUMPABLE, _SET_DUMPABLE, _SET_SUBREAPER, _SET_NO_NEW_PRIVS = 3, 4, 36, 38
_SET_MODE_FILTER, _NEW_LISTENER = 1, 8
_CAPABILITY_VERSION = 0x20080522
# Root keeps CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL, SETGID and SETUID, which builds and archives use.
_KEPT_CAPABILITIES = 0b11111011

_libc = ctypes.CDLL(None, use_errno=True)


def _call(name: str, *arguments: int | bytes | ctypes.Array[ctypes.c_char]) -> int:
    result: int = getattr(_libc, name)(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def landlock_abi() -> int:
    return _call("syscall", _CREATE_RULESET, 0, 0, 1)


def new_ruleset(handled: int, scopes: int) -> int:
    """Makes a Landlock ruleset. An older kernel accepts fields that it does not know, if they are zero."""
    attributes = struct.pack("=QQQ", handled, 0, scopes)
    return _call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)


def allow(ruleset: int, beneath: int, rights: int) -> None:
    _call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, beneath), 0)


def unshare(namespaces: int) -> None:
    _call("unshare", namespaces)


def mount(source: str, place: str, kind: str, flags: int, options: str) -> None:
    _call("mount", source.encode(), place.encode(), kind.encode(), flags, options.encode())


def forbid_inspection() -> None:
    _call("prctl", _SET_DUMPABLE, 0, 0, 0, 0)


def adopt_orphans() -> None:
    """Has a descendant whose parent ends become our child, so that none gets out of sight."""
    _call("prctl", _SET_SUBREAPER, 1, 0, 0, 0)


def _capability_header() -> ctypes.Array[ctypes.c_char]:
    return ctypes.create_string_buffer(struct.pack("=Ii", _CAPABILITY_VERSION, 0))


def capabilities() -> tuple[int, ...]:
    """The calling thread's effective, permitted and inheritable sets."""
    sets = ctypes.create_string_buffer(24)
    _call("capget", _capability_header(), sets)
    return struct.unpack_from("=III", sets)


def keep_capabilities(sets: tuple[int, ...]) -> None:
    """Drops all but the kept ones among these. With no new privileges, not even root regains them."""
    kept = (each & _KEPT_CAPABILITIES for each in sets)
    _call("capset", _capability_header(), struct.pack("=III12x", *kept))


def install_filter(program: bytes, watched: bool = False) -> int | None:
    """Installs a seccomp filter. If watched, gives a descriptor that hangs up when its last process ends."""
    _call("prctl", _SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    instructions = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(instructions))
    number = _SECCOMP[os.uname().machine]
    if watched:
        try:
            return _call("syscall", number, _SET_MODE_FILTER, _NEW_LISTENER, header)
        except OSError:  # There can be one listener, and some container runtimes hold it.
            pass
    _call("syscall", number, _SET_MODE_FILTER, 0, header)
    return None


def enforce(ruleset: int) -> None:
    _call("prctl", _SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)


def restrict(ruleset: int, program: bytes, watched: bool) -> int | None:
    """Confines the calling thread, for good."""
    keep_capabilities(capabilities())
    enforce(ruleset)
    return install_filter(program, watched)


_one_at_a_time = threading.Lock()


def on_own_thread(work: Callable[[], T]) -> T:
    """Runs work that restricts its thread, and returns when it is done.

    Until it is gone the thread is inside the sandbox and shares our memory, keys included. A process that is
    not dumpable cannot be inspected through it.
    """
    results: list[T] = []
    errors: list[BaseException] = []

    def run() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)

    with _one_at_a_time:
        dumpable = _call("prctl", _GET_DUMPABLE, 0, 0, 0, 0) == 1
        forbid_inspection()
        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        thread.join()
        if dumpable and _has_ended(thread.native_id or 0):
            _call("prctl", _SET_DUMPABLE, 1, 0, 0, 0)
    if errors:
        raise errors[0]
    return results[0]


def _has_ended(thread_id: int) -> bool:
    """Waits for the kernel to let go of a thread, which it does a moment after `join` returns."""
    for _ in range(2000):
        try:
            os.kill(thread_id, 0)
        except OSError:
            return True
        time.sleep(0.00005)
    return False
