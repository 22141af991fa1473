"""Which of a project's plugins, tool sets and servers the operator has agreed to, as they are now."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shlex
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any

from crystalcode.base import disk, repository, values
from crystalcode.base.document import Node
from crystalcode.base.errors import UserError
from crystalcode.base.record import Record
from crystalcode.base.wording import some
from crystalcode.engine.config import projects, trust
from crystalcode.engine.config.home import Home
from crystalcode.engine.contract.operator import Confirmation, Dialogue, Response
from crystalcode.engine.extensions import discovery
from crystalcode.engine.extensions.host import Host
from crystalcode.engine.library import manifests
from crystalcode.engine.library.manifests import Kind, ManifestEntry
from crystalcode.engine.mcp import servers
from crystalcode.engine.workspace.fence import inside

_KINDS = (discovery.PLUGINS, discovery.TOOL_SETS, servers.SERVERS)
_DECLINED = "declined "  # Before a digest.
_RUNNING_FIELDS = ("module", "command", "args", "env", "url", "headers")
_SCRIPT = r".*\.(py|[cm]?[jt]s|sh|bash|rb|pl|php|jar|lua)"
_NOT_CODE = r"(?i).*\.(md|log|db|sqlite3?)(-\w+)?|\.DS_Store"  # A tool may well write these beside itself.
_INSTALLED = r"/(node_modules|site-packages)/"
_HASHED_BYTES = 4 * 1024 * 1024
_RESPONSES = (
    Response("y", "Run it", "Yes, until it changes"),
    Response("n", "Not now", "Not now"),
    Response("a", "Always, even changed", "Always in this project, however it changes"),
    Response("d", "Don't ask again", "No, and do not ask until it changes"),
)


class Code(Record):
    kind: Kind
    entry: ManifestEntry
    key: str  # Its place in the repository.
    digest: str


def _members(value: Any) -> Iterator[tuple[str, Any]]:
    """The members of a manifest that say what runs, at any depth."""
    for name, member in (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    ):
        if str(name).lower() in _RUNNING_FIELDS:
            yield str(name).lower(), member
        elif str(name).lower() != "schema":
            yield from _members(member)


def _words(value: Any) -> list[str]:
    return (
        [*map(str, value)]
        if isinstance(value, list)
        else [value if isinstance(value, str) else json.dumps(value)]
    )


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
    yield from _scripts(root, workspace)


def _scripts(root: Node, workspace: str) -> Iterator[str]:
    whole = [word for _, value in _members(root.value) for word in _words(value)]
    words = dict.fromkeys(
        word.replace("${PWD}", ".").replace("\0", "") for each in whole for word in (each, *each.split())
    )
    folders = [workspace, *(path for word in words if os.path.isdir(path := os.path.join(workspace, word)))]
    modules = [
        f"{word.replace('.', '/')}{end}"
        for before, word in pairwise(words)
        if before == "-m"
        for end in (".py", "/__main__.py", "/__init__.py")
    ]
    for path in dict.fromkeys(
        os.path.normpath(os.path.join(folder, word)) for folder in folders for word in (*words, *modules)
    ):
        is_own = (
            inside(path, workspace)
            and os.path.isfile(path)
            and not re.search(r"/\.?venv/", path.removeprefix(workspace))
        )
        if is_own and (re.fullmatch(_SCRIPT, path) or os.access(path, os.X_OK)):
            yield path
            if (
                folder := os.path.dirname(path)
            ) == f"{workspace}/.crystal":  # What lies there is there to be run.
                yield from (
                    f"{folder}/{name}" for name in manifests.listing(folder) if re.fullmatch(_SCRIPT, name)
                )


def digest(entry: ManifestEntry, workspace: str) -> str:
    """Installed packages and very large files count by their size and time, which costs no reading."""
    assert entry.root
    whole = hashlib.sha256(json.dumps(entry.root.value, sort_keys=True).encode())
    for path in _files(entry.root, workspace):
        content = b""
        with suppress(OSError):
            found = os.stat(path)
            if found.st_size > _HASHED_BYTES or re.search(_INSTALLED, path.removeprefix(workspace)):
                content = f"{found.st_size} {found.st_mtime_ns}".encode()
            elif path != entry.root.source.path:
                content = disk.read_bytes(path, _HASHED_BYTES)
        whole.update(os.fsencode(path.removeprefix(workspace)) + b"\0" + hashlib.sha256(content).digest())
    return whole.hexdigest()


def _key(kind: Kind, entry: ManifestEntry, home: Home, workspace: str) -> str:
    place = os.path.join(workspace, ".crystal", kind.folder, entry.name.lower())
    return os.path.relpath(place, trust.project_root(home, workspace))


def _present(home: Home, workspace: str) -> list[Code]:
    """What would run. What is off or broken runs nothing, and is asked about once it would."""
    return [
        Code(kind, entry, _key(kind, entry, home, workspace), digest(entry, workspace))
        for kind in _KINDS
        for entry in (
            servers.scan(home, workspace)
            if kind is servers.SERVERS
            else manifests.scan(kind, home, workspace)
        )
        if entry.source == "project" and entry.enabled and entry.root
    ]


def _record(home: Home, root: str, digests: dict[str, str | None]) -> None:
    def merged(node: Node) -> dict[str, str]:
        return {key: value for key, value in ((node.value or {}) | digests).items() if value}

    projects.change(home, root, code=merged)


def switched(kind: Kind, home: Home, workspace: str, entry: ManifestEntry) -> None:
    """Enabling one by name is agreeing to it, and disabling it takes that back."""
    root = trust.trust_root(home, workspace)
    if projects.entry(home, root)["code"].present:
        key = _key(kind, entry, home, workspace)
        _record(
            home,
            root,
            {key: None} | {c.key: c.digest for c in _present(home, workspace) if c.key == key},
        )


def _shown(code: Code, is_new: bool) -> str:
    assert code.entry.root
    runs = " ".join(
        f"{name} " * (name not in ("command", "args"))
        + (shlex.join(_words(value)) if name in ("command", "args") else _words(value)[0] if value else "")
        for name, value in _members(code.entry.root.value)
    )
    return f"{'New' if is_new else 'Changed'} {code.kind.noun} {code.entry.name}: {runs}"


def review(host: Host, kinds: Collection[str], dialogue: Dialogue | None) -> tuple[list[Code], list[Code]]:
    """Parts the project's code of these kinds into what may run as it is, and what may not."""
    home, workspace = host.settings.home, host.fence.workspace
    root = trust.trust_root(home, workspace)
    present = _present(home, workspace)
    wanted = [code for code in present if code.kind.folder in kinds]
    try:
        saved = projects.entry(home, root)
        if saved["anyCode"].get(values.switch, False):
            return [], []
        agreed = {key: node.value for key, node in saved["code"].members()}
        if not saved["code"].present:  # Trusting a folder is agreeing to what it holds at the time.
            held = (*_present(home, repository.in_main(workspace)), *_present(home, root))
            agreed = {code.key: code.digest for code in held}
            with suppress(UserError):  # Then neither could an answer be saved.
                _record(home, root, {**agreed})
    except UserError:  # The launch has said what is wrong with the file.
        agreed = {}
    unknown = [c for c in wanted if str(agreed.get(c.key)).removeprefix(_DECLINED) != c.digest]
    answer = _ask(host, root, unknown, agreed, dialogue) if unknown else None
    if answer == "a":
        return [], []
    agreed |= {code.key: code.digest for code in unknown if answer == "y"}
    allowed = [code for code in wanted if agreed.get(code.key) == code.digest]
    return allowed, [code for code in wanted if code not in allowed]


def _ask(
    host: Host, root: str, unknown: list[Code], agreed: dict[str, Any], dialogue: Dialogue | None
) -> str | None:
    home, subject = host.settings.home, "\n".join(_shown(code, code.key not in agreed) for code in unknown)
    warning = "It is in .crystal/, and is not what you last agreed to. It would run with your rights."
    answer = dialogue and dialogue.confirm(
        Confirmation("Run this project's code?", subject, warning, _RESPONSES)
    )
    try:
        if answer == "a":
            projects.change(home, root, anyCode=True)
        elif answer in ("y", "d"):
            _record(home, root, {code.key: _DECLINED * (answer == "d") + code.digest for code in unknown})
    except UserError as error:
        host.note(f"{error} You will be asked again next time.")
    if answer not in ("y", "a"):
        first, names = unknown[0], some([f"{code.kind.noun} {code.entry.name}" for code in unknown])
        enable = f"{first.kind.folder} enable {first.entry.name}"
        way = (
            f"/{enable}"
            if dialogue
            else f"`crystal {enable}`, or pass --workspace-trust off to `crystal run`"
        )
        host.note(f"Left out the project's new or changed {names}. To agree to one, use {way}.")
    return answer or None
