"""The system call filter, which refuses what Landlock cannot. Pure: numbers in, a BPF program out."""

from __future__ import annotations

import errno
import struct
from collections.abc import Iterator, Sequence

from crystalcode.base.record import Record
from crystalcode.engine.shell.sandbox.abi import SOCKET_FILES, TRUNCATION

ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
# Each call's number on those two. The newer one has only the *at forms.
_NUMBERS: dict[str, tuple[int, int | None]] = {
    "socket": (41, 198),
    "socketpair": (53, 199),
    "ioctl": (16, 29),
    "open": (2, None),
    "openat": (257, 56),
    "openat2": (437, 437),
    "truncate": (76, 45),
    "io_uring_setup": (425, 425),
}
_AT_A_PROCESS = {
    "kill": (62, 129),
    "tkill": (200, 130),
    "tgkill": (234, 131),
    "rt_sigqueueinfo": (129, 138),
    "rt_tgsigqueueinfo": (297, 240),
    "pidfd_open": (434, 434),
}
# Keyrings hold credentials.
_NEVER = {"add_key": (248, 217), "request_key": (249, 218), "keyctl": (250, 219), "bpf": (321, 280)}
# Without a namespace for them, message queues and shared memory lead to processes outside.
_IPC = {
    "shmget": (29, 194),
    "shmat": (30, 196),
    "shmctl": (31, 195),
    "semget": (64, 190),
    "semop": (65, 193),
    "semctl": (66, 191),
    "semtimedop": (220, 192),
    "msgget": (68, 186),
    "msgsnd": (69, 189),
    "msgrcv": (70, 188),
    "msgctl": (71, 187),
    "mq_open": (240, 180),
    "mq_unlink": (241, 181),
}
_METADATA = {
    "chmod": (90, None),
    "fchmod": (91, 52),
    "fchmodat": (268, 53),
    "fchmodat2": (452, 452),
    "chown": (92, None),
    "fchown": (93, 55),
    "lchown": (94, None),
    "fchownat": (260, 54),
    "setxattr": (188, 5),
    "lsetxattr": (189, 6),
    "fsetxattr": (190, 7),
    "setxattrat": (463, 463),
    "removexattr": (197, 14),
    "lremovexattr": (198, 15),
    "fremovexattr": (199, 16),
    "removexattrat": (466, 466),
    "file_setattr": (469, 469),
    "utime": (132, None),
    "utimes": (235, None),
    "futimesat": (261, None),
    "utimensat": (280, 88),
}
NUMBERS = {**_NUMBERS, **_AT_A_PROCESS, **_NEVER, **_IPC, **_METADATA, "prlimit64": (302, 261)}

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_ALLOW, _ERRNO, _KILL = 0x7FFF0000, 0x00050000, 0x80000000
_X32 = 0x40000000
_AF_UNIX, _AF_INET, _AF_INET6, _AF_NETLINK, _NETLINK_ROUTE = 1, 2, 10, 16, 0
_SOCK_STREAM, _SOCK_SEQPACKET = 1, 5
_TIOCSTI, _TIOCLINUX, _TERMINAL_REQUESTS = 0x5412, 0x541C, 0x5400
_O_TRUNC, _O_ACCMODE = 0o1000, 3


class Allowed(Record):
    abi: int  # Landlock's version, which decides what is left to the filter.
    writes: bool = False
    internet: bool = False  # Internet sockets, whether they lead to the network or to a loopback of its own.
    ipc: bool = False


def _op(code: int, value: int, if_true: int = 0, if_false: int = 0) -> bytes:
    return struct.pack("=HBBI", code, if_true, if_false, value)


def _fail(number: int = errno.EPERM) -> bytes:
    return _op(_RETURN, _ERRNO | number)


def _when(argument: int, values: Sequence[int], then: bytes, mask: int = 0xFFFFFFFF) -> bytes:
    """Looks at the low half alone, as the kernel does for an int."""
    tests = (_op(_IF_EQUAL, value & mask, 0, len(then) // 8) + then for value in values)
    return _op(_LOAD, 16 + 8 * argument) + _op(_AND, mask) + b"".join(tests)


def _rules(allowed: Allowed, own_ids: Sequence[int]) -> Iterator[tuple[str, bytes]]:
    abi, writes, allow, refuse = allowed.abi, allowed.writes, _op(_RETURN, _ALLOW), _fail()
    socket_files = abi >= SOCKET_FILES and writes
    families = [_AF_UNIX] * socket_files + [_AF_INET, _AF_INET6] * allowed.internet
    # Programs list the interfaces by netlink.
    interfaces = _when(0, [_AF_NETLINK] * allowed.internet, _when(2, [_NETLINK_ROUTE], allow) + refuse)
    yield "socket", _when(0, families, allow) + interfaces + refuse
    if socket_files:
        yield "socketpair", _when(0, [_AF_UNIX], allow) + refuse
    else:  # One end of a datagram pair could still send to any address.
        connected = _when(1, [_SOCK_STREAM, _SOCK_SEQPACKET], allow, 0xF) + refuse
        yield "socketpair", _when(0, [_AF_UNIX], connected) + refuse
    yield "io_uring_setup", _fail(errno.ENOSYS)  # A ring's operations pass no filter.
    # File systems take requests that change a file through a descriptor opened for reading.
    others = allow if writes else _when(1, [_TERMINAL_REQUESTS], allow, 0xFFFFFF00) + _fail(errno.ENOTTY)
    yield "ioctl", _when(1, [_TIOCSTI, _TIOCLINUX], refuse) + others
    for name in _AT_A_PROCESS:
        yield name, _when(0, own_ids, refuse) + allow
    yield "prlimit64", _when(0, [0], allow) + refuse
    for name in (*_NEVER, *(() if allowed.ipc else _IPC), *(() if writes else _METADATA)):
        yield name, refuse
    if abi < TRUNCATION:
        yield "truncate", refuse
        yield "openat2", _fail(errno.ENOSYS)  # Its flags are in memory, which a filter cannot read.
        without_writing = [_O_TRUNC, _O_TRUNC | _O_ACCMODE]
        for name, flags in (("open", 1), ("openat", 2)):
            yield name, _when(flags, without_writing, refuse, _O_TRUNC | _O_ACCMODE) + allow


def program(machine: str, allowed: Allowed, own_ids: Sequence[int]) -> bytes:
    """Compiles the filter. `own_ids`, our processes and the starting thread, take no signal from it."""
    column = list(ARCHITECTURES).index(machine)
    parts = [
        _op(_LOAD, 4),
        _op(_IF_EQUAL, ARCHITECTURES[machine], 1, 0),
        _op(_RETURN, _KILL),  # The 32-bit table numbers its calls differently.
        _op(_LOAD, 0),
        _op(_IF_AT_LEAST, _X32, 0, 1),
        _fail(errno.ENOSYS),
    ]
    for name, body in _rules(allowed, own_ids):
        if (number := NUMBERS[name][column]) is not None:
            parts += _op(_IF_EQUAL, number, 0, len(body) // 8), body
    return b"".join([*parts, _op(_RETURN, _ALLOW)])
