"""`crystal version`. Reads no configuration and starts no process."""

from __future__ import annotations

import os
import sys

import crystalcode

_ARCHITECTURES = {"x86_64": "x64", "amd64": "x64", "aarch64": "arm64", "i686": "x86"}


def _text(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def report() -> str:
    commit = _text(os.path.join(os.path.dirname(crystalcode.__file__), "commit.txt")).strip()
    host = os.uname()
    named = _text("/etc/os-release").partition("PRETTY_NAME=")[2].partition("\n")[0].strip("\"'")
    system = named or f"{host.sysname} {host.release}"
    machine = host.machine.lower()
    return (
        f"Crystal Code  {commit or crystalcode.__version__}\n\n"
        f"Runtime       Python {sys.version.split()[0]}\n"
        f"OS            {system} {_ARCHITECTURES.get(machine, machine)}\n"
    )
