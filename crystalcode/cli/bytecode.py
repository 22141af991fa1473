"""Finds code that Python must compile at every start, as in a read-only container."""

from __future__ import annotations

import os
import shlex
import struct
import sys
import sysconfig
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from importlib.util import MAGIC_NUMBER, source_hash
from typing import Literal

# The standard library's own tests hold files that do not compile.
_NOT_LIBRARY = "python3[^/]*/(site-packages|test|lib2to3)/"
_BY_HASH, _CHECKED = 1, 2  # The flags in the header of a .pyc file.


def _is_usable(source: str, cached: str) -> bool:
    """Whether Python takes that bytecode for that source, by the rules of PEP 552."""
    try:
        with open(cached, "rb") as file:
            magic, flags, stamp = struct.unpack("<4sI8s", file.read(16))
        if magic != MAGIC_NUMBER:
            return False
        if not flags & _BY_HASH:
            status = os.stat(source)
            return bool(stamp == struct.pack("<II", int(status.st_mtime) & 0xFFFFFFFF, status.st_size))
        with open(source, "rb") as file:
            return not flags & _CHECKED or stamp == source_hash(file.read())
    except (OSError, struct.error):
        return False


def _uncompiled() -> Iterator[tuple[str, str]]:
    """The package and file of each loaded module with no bytecode. Python has saved what it could."""
    for module in list(sys.modules.values()):
        spec = getattr(module, "__dict__", {}).get("__spec__")
        is_source = spec and isinstance(spec.loader, SourceFileLoader) and spec.cached
        if spec and is_source and not _is_usable(spec.origin, spec.cached):
            yield spec.name.partition(".")[0], spec.origin


def findings() -> Iterator[tuple[Literal["ok", "note"], str]]:
    library, packages = sysconfig.get_path("stdlib"), sysconfig.get_path("purelib")
    in_library, folders = False, set()
    for name, path in _uncompiled():
        if name in sys.stdlib_module_names:
            in_library = True
        elif name in ("crystalcode", "display"):
            is_installed = path.startswith(packages + os.sep)  # What it needs was installed the same way.
            folders.add(packages if is_installed else os.path.dirname(sys.modules[name].__file__ or path))
    if in_library:
        yield "note", _advice("Python's standard library", "-x", _NOT_LIBRARY, library)
    if folders:
        yield "note", _advice("Crystal Code", *sorted(folders))
    if not (in_library or folders):
        yield "ok", "Python need not compile at each start"


def _advice(what: str, *arguments: str) -> str:
    why = "PYTHONDONTWRITEBYTECODE is set" if sys.dont_write_bytecode else "it cannot be saved"
    command = shlex.join([sys.executable, "-m", "compileall", "-q", *arguments])
    return (
        f"{what} has no usable bytecode and {why}, so every start is slow. "
        f"Run this as the owner of the files, or when the image is built: {command}"
    )
