"""`crystal version`. Reads no configuration and starts no process."""

from __future__ import annotations

import os
import platform
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import crystalcode

_ARCHITECTURES = {"x86_64": "x64", "amd64": "x64", "aarch64": "arm64", "i686": "x86"}


def run(given: Mapping[str, object]) -> int:
    host = os.uname()
    commit, system = "", f"{host.sysname} {host.release}"
    with suppress(OSError):
        commit = Path(crystalcode.__file__).with_name("commit.txt").read_text().strip()
    with suppress(OSError, ValueError):
        system = platform.freedesktop_os_release()["PRETTY_NAME"]
    machine = host.machine.lower()
    print(
        f"Crystal Code  {commit or crystalcode.__version__}\n\n"
        f"Runtime       Python {sys.version.split()[0]}\n"
        f"OS            {system} {_ARCHITECTURES.get(machine, machine)}"
    )
    return 0
