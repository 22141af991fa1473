"""Imports an extension's Python. Each folder is a package of its own, so that no two can clash."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Sequence
from importlib import machinery
from itertools import count
from types import CodeType, ModuleType

from crystalcode.base import values
from crystalcode.engine.extensions.discovery import BUILT_IN_SOURCES
from crystalcode.engine.extensions.python_runner import PythonRunner
from crystalcode.engine.library.manifests import ManifestEntry
from crystalcode.engine.workspace.fence import inside

_PREFIX = "_crystal_extension_"
_numbers = count(1)


class _FromSource(machinery.SourceFileLoader):
    """Cached bytecode would litter a project, and miss an edit made within the same second."""

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)


class _Finder:
    """Finds the modules of extensions, at any depth."""

    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> machinery.ModuleSpec | None:
        loaders = (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES), (_FromSource, [".py"])
        for folder in path if path and name.startswith(_PREFIX) else ():
            if (spec := machinery.FileFinder(folder, *loaders).find_spec(name)) and spec.loader:
                return spec
        return None


def named(entry: ManifestEntry) -> str:
    """The manifest's module as a dotted name. Raises UserError."""
    node = entry.manifest["module"]
    given = node.require(values.name)
    if entry.source in BUILT_IN_SOURCES:
        return given
    parts = [part for part in given.removesuffix(".py").replace("/", ".").split(".") if part]
    path = os.path.join(entry.folder, *parts)
    found = next((place for place in (f"{path}/__init__.py", f"{path}.py") if os.path.isfile(place)), None)
    if (
        not (parts and found and inside(os.path.realpath(found), os.path.realpath(entry.folder)))
        or ".." in given
    ):
        raise node.error(f"must name a Python file or package inside {entry.folder}")
    return ".".join(parts)


def forget(package: str | None) -> None:
    for name in [name for name in list(sys.modules) if name.partition(".")[0] == package]:
        sys.modules.pop(name, None)


def prepare(entry: ManifestEntry, module: str, runner: PythonRunner, who: str) -> str:
    """The full name under which to import a module afresh. What it prints is then put down to `who`."""
    if entry.source not in BUILT_IN_SOURCES:
        forget(runner.packages.get(entry.folder))
        name = runner.packages[entry.folder] = f"{_PREFIX}{next(_numbers)}"
        package = sys.modules[name] = ModuleType(name)
        package.__path__ = [entry.folder]
        if _Finder not in sys.meta_path:
            sys.meta_path.insert(0, _Finder)
        module = f"{name}.{module}"
    if entry.source != "bundled":
        runner.expect_strangers()
        runner.owners[module.partition(".")[0]] = who
    return module


def load(entry: ManifestEntry, name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not error.name or error.name.startswith(_PREFIX):
            raise
        beside = os.path.join(entry.folder, error.name)
        if os.path.isfile(f"{beside}.py") or os.path.isdir(beside):
            raise ImportError(f"{error}; for a file beside it, write: from . import {error.name}") from error
        raise ModuleNotFoundError(f"{error}; install it for {sys.executable}") from error
