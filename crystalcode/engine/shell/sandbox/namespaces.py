"""Gives the calling process a loopback, pseudo-terminals and shared memory of its own."""

from __future__ import annotations

import fcntl
import os
import socket
import struct
from contextlib import suppress

from crystalcode.engine.shell.sandbox import kernel

_MOUNTS, _IPC, _USER, _NETWORK = 0x00020000, 0x08000000, 0x10000000, 0x40000000
_NO_SETUID, _NO_DEVICES, _BIND = 2, 4, 4096
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1
SHARED_MEMORY = "/dev/shm"


def enter(own_network: bool) -> None:
    """Leaves the user's namespaces. The process must have one thread. Raises OSError."""
    kernel.unshare(_USER | _MOUNTS | _IPC | _NETWORK * own_network)


def map_ids(pid: int) -> None:
    """Has ids mean the same in that process's new user namespace, so files keep their owner.

    Only root may map more than its own, and only from outside. Raises OSError.
    """

    def write(name: str, text: str) -> None:
        with open(f"/proc/{pid}/{name}", "wb", buffering=0) as file:
            file.write(text.encode())

    if os.readlink("/proc/self") != str(os.getpid()):
        raise OSError("/proc shows another namespace's processes")
    if os.geteuid():
        write("setgroups", "deny")
    for name, own in (("uid_map", os.geteuid()), ("gid_map", os.getegid())):
        with open(f"/proc/self/{name}") as file:
            ranges = [(own, 1)] if os.geteuid() else [tuple(map(int, line.split()[::2])) for line in file]
        write(name, "".join(f"{first} {first} {count}\n" for first, count in ranges))


def furnish(own_network: bool, own_memory: bool) -> list[int]:
    """Sets up the new namespaces, and opens the places there that commands may write. Raises OSError."""
    places = []

    def mount(kind: str, place: str, flags: int, options: str = "") -> None:
        kernel.mount(kind, place, kind, _NO_SETUID | flags, options)
        places.append(os.open(place, os.O_PATH))

    if own_network:
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as any_socket:
            fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    with suppress(OSError):  # Message queues need a rule but no name, so the next mount covers them.
        mount("mqueue", "/dev/pts", _NO_DEVICES)
    mount("devpts", "/dev/pts", 0, "newinstance,ptmxmode=0666,mode=0620")
    if not os.path.islink("/dev/ptmx"):
        kernel.mount("/dev/pts/ptmx", "/dev/ptmx", "", _BIND, "")
    places.append(os.open("/dev/pts/ptmx", os.O_PATH))
    if own_memory and os.path.realpath(SHARED_MEMORY) == SHARED_MEMORY and os.path.isdir(SHARED_MEMORY):
        mount("tmpfs", SHARED_MEMORY, _NO_DEVICES, "mode=1777")
    return places
