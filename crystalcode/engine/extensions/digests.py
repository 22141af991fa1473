"""A digest of a project's code, which changes when what would run does."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any

from crystalcode.base import disk
from crystalcode.base.document import Node
from crystalcode.engine.library import manifests
from crystalcode.engine.library.manifests import ManifestEntry
from crystalcode.engine.mcp import fields, variables
from crystalcode.engine.workspace.fence import inside

_RUNNING_FIELDS = ("module", *fields.RUNNING)
_FOLDER_NAMES = "|".join((*variables.FOLDER_NAMES, "CRYSTAL_PROJECT_DIR"))
_FOLDER = rf"\$\{{?({_FOLDER_NAMES})\b(:-[^}}]*)?\}}?"
_SCRIPT = r".*\.(py|[cm]?[jt]s|sh|bash|rb|pl|php|jar|lua)"
_NOT_CODE = r"(?i).*\.(md|log|db|sqlite3?)(-\w+)?|\.DS_Store"  # A tool may well write these beside itself.
_INSTALLED = r"/(node_modules|site-packages)/"
_HASHED_BYTES = 4 * 1024 * 1024


def members(value: Any) -> Iterator[tuple[str, Any]]:
    """The members of a manifest that say what runs, at any depth."""
    for name, member in (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    ):
        if str(name).lower() in _RUNNING_FIELDS:
            yield str(name).lower(), member
        elif str(name).lower() != "schema":
            yield from members(member)


def words_of(value: Any) -> list[str]:
    if isinstance(value, list):
        return [*map(str, value)]
    return [value if isinstance(value, str) else json.dumps(value)]


def _files(root: Node, workspace: str) -> Iterator[str]:
    """The files in an extension's folder, and the scripts of the workspace that its commands name."""
    seen = set()
    for folder, folders, names in (
        os.walk(os.path.dirname(root.source.path), followlinks=True) if not root.path else ()
    ):
        is_new = (real := os.path.realpath(folder)) not in seen  # Links may lead round in a circle.
        seen.add(real)
        folders[:] = sorted(name for name in folders if is_new and name not in ("__pycache__", ".git"))
        yield from (f"{folder}/{name}" for name in sorted(names) if not re.fullmatch(_NOT_CODE, name))
    yield from scripts((word for _, value in members(root.value) for word in words_of(value)), workspace)


def from_project(word: str) -> str:
    """The word with a dot for each variable that stands for the project's folder."""
    return re.sub(_FOLDER, ".", word).replace("\0", "")


def scripts(whole: Iterable[str], workspace: str) -> Iterator[str]:
    """The scripts of the workspace that the words of a command name."""
    words = dict.fromkeys(from_project(word) for each in whole for word in (each, *each.split()))
    folders = [workspace, *(path for word in words if os.path.isdir(path := os.path.join(workspace, word)))]
    modules = [
        f"{word.replace('.', '/')}{end}"
        for before, word in pairwise(words)
        if before == "-m"
        for end in (".py", "/__main__.py", "/__init__.py")
    ]
    own = f"{workspace}/.crystal"
    for path in dict.fromkeys(
        os.path.normpath(os.path.join(folder, word)) for folder in folders for word in (*words, *modules)
    ):
        is_own = inside(path, workspace) and not re.search(r"/\.?venv/", path.removeprefix(workspace))
        if is_own and os.path.isfile(path) and is_script(path):
            yield path
            if os.path.dirname(path) == own:  # What lies there is there to be run.
                yield from (f"{own}/{name}" for name in manifests.listing(own) if re.fullmatch(_SCRIPT, name))


def is_script(path: str) -> bool:
    return bool(re.fullmatch(_SCRIPT, path)) or (os.path.isfile(path) and os.access(path, os.X_OK))


def of(value: object, paths: Iterable[str], workspace: str, unread: str = "") -> str:
    """Digests a value and some files. Installed and very large ones count by their size and time alone."""
    whole = hashlib.sha256(json.dumps(value, sort_keys=True).encode())
    for path in paths:
        content = b""
        with suppress(OSError):
            found = os.stat(path)
            if found.st_size > _HASHED_BYTES or re.search(_INSTALLED, path.removeprefix(workspace)):
                content = f"{found.st_size} {found.st_mtime_ns}".encode()
            elif path != unread:
                content = disk.read_bytes(path, _HASHED_BYTES)
        whole.update(os.fsencode(path.removeprefix(workspace)) + b"\0" + hashlib.sha256(content).digest())
    return whole.hexdigest()


def of_entry(entry: ManifestEntry, workspace: str) -> str:
    root = entry.manifest
    return of(root.value, _files(root, workspace), workspace, root.source.path)
