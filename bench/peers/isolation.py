"""A network namespace with nothing but loopback. Left alone, the peers call home."""

from __future__ import annotations

import fcntl
import shutil
import socket
import struct
import subprocess

_GET_FLAGS, _SET_FLAGS = 0x8913, 0x8914  # SIOCGIFFLAGS and SIOCSIFFLAGS.
_UP = 1
_REQUEST = struct.Struct("16sH22x")  # struct ifreq


class NotIsolated(Exception):
    pass


def launcher() -> list[str]:
    """The words that start a command in a new namespace."""
    unshare = shutil.which("unshare")
    if not unshare:
        raise NotIsolated("there is no `unshare` to cut them off from the network; install util-linux")
    for words in ([unshare, "--net"], [unshare, "--map-root-user", "--net"]):
        tried = subprocess.run([*words, "true"], capture_output=True, text=True)
        if not tried.returncode:
            return words
    raise NotIsolated(
        f"no network namespace can be made ({tried.stderr.strip()}); run as root or allow user namespaces"
    )


def open_loopback() -> None:
    """Refuses unless the namespace is new, which is when even loopback is down."""
    with socket.socket() as handle:
        for _, name in socket.if_nameindex():
            answer = fcntl.ioctl(handle, _GET_FLAGS, _REQUEST.pack(name.encode(), 0))
            if _REQUEST.unpack(answer)[1] & _UP:
                raise NotIsolated(f"{name} is up, so this namespace is not new; use `make bench ARGS=peers`")
        fcntl.ioctl(handle, _SET_FLAGS, _REQUEST.pack(b"lo", _UP))
