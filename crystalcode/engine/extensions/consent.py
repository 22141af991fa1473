"""Which code the operator has agreed to, as it is now: a project's extensions, and other agents' files."""

from __future__ import annotations

import os
import shlex
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from crystalcode.base import repository, values
from crystalcode.base.document import Node
from crystalcode.base.errors import UserError
from crystalcode.base.record import Record
from crystalcode.base.wording import some
from crystalcode.engine.config import projects, trust
from crystalcode.engine.config.home import Home
from crystalcode.engine.contract.operator import Confirmation, Dialogue, Response
from crystalcode.engine.extensions import digests, discovery
from crystalcode.engine.extensions.host import Host
from crystalcode.engine.library import manifests
from crystalcode.engine.library.manifests import Kind, ManifestEntry
from crystalcode.engine.mcp import server_lists, servers

_KINDS = (discovery.PLUGINS, discovery.TOOL_SETS, servers.SERVERS)
_DECLINED = "declined "  # Before a digest.
_RESPONSES = (
    Response("y", "Run it", "Yes, until it changes"),
    Response("n", "Not now", "Not now"),
    Response("a", "Always, even changed", "Always in this project, however it changes"),
    Response("d", "Don't ask again", "No, and do not ask until it changes"),
)


class Code(Record):
    kind: str  # The folder of an extension's kind, or "settings" or "commands".
    noun: str
    name: str
    place: str  # Its folder or its file.
    key: str  # Its place in the repository.
    digest: str
    runs: str  # For the card.
    owner: str  # The repository, or for the user's own file its folder, under which the answer is saved.
    is_foreign: bool = False  # Trusting a folder is no consent to it.


def of_entry(kind: Kind, entry: ManifestEntry, home: Home, workspace: str) -> Code:
    root, is_foreign = trust.project_root(home, workspace), server_lists.is_shared(entry.folder)
    folder = entry.folder if is_foreign else os.path.join(workspace, ".crystal", kind.folder)
    runs = " ".join(
        shlex.join(digests.words_of(value))
        if name in ("command", "args")
        else f"{name} {digests.words_of(value)[0] if value else ''}"
        for name, value in digests.members(entry.manifest.value)
    )
    key = os.path.relpath(os.path.join(folder, entry.name.lower()), root)
    digest, owner = digests.of_entry(entry, root if is_foreign else workspace), repository.main_root(root)
    return Code(kind.folder, kind.noun, entry.name, entry.folder, key, digest, f" {runs}", owner, is_foreign)


def extensions_in(home: Home, workspace: str) -> list[Code]:
    """What would run. What is off or broken runs nothing, and is asked about once it would."""
    return [
        of_entry(kind, entry, home, workspace)
        for kind in _KINDS
        for entry in (
            servers.scan(home, workspace)
            if kind is servers.SERVERS
            else manifests.scan(kind, home, workspace)
        )
        if entry.source == "project" and entry.enabled and entry.root
    ]


def _record(home: Home, owner: str, answers: dict[str, str | None]) -> None:
    def merged(node: Node) -> dict[str, str]:
        return {key: value for key, value in ((node.value or {}) | answers).items() if value}

    projects.change(home, owner, code=merged)


def take_as_trusted(home: Home, workspace: str) -> None:
    """Trusting a folder is agreeing to what its `.crystal/` holds at the time. Call it before `review`."""
    with suppress(UserError):  # The launch has said what is wrong with the file.
        if not projects.entry(home, root := trust.trust_root(home, workspace))["code"].present:
            held = (*extensions_in(home, repository.in_main(workspace)), *extensions_in(home, root))
            _record(home, root, {code.key: code.digest for code in held if not code.is_foreign})


def switched(kind: Kind, home: Home, workspace: str, entry: ManifestEntry) -> None:
    """Enabling one by name is agreeing to it, and disabling it takes that back."""
    if entry.root and trust.is_trusted(home, workspace):
        take_as_trusted(home, workspace)
    if entry.root and projects.entry(home, root := trust.trust_root(home, workspace))["code"].present:
        key = of_entry(kind, entry, home, workspace).key
        enabled = {code.key: code.digest for code in extensions_in(home, workspace)}
        _record(home, root, {key: enabled.get(key)})


def saved_answer(home: Home, code: Code) -> Any:
    """Its digest if it may run as it is; otherwise what was last saved for it, if anything."""
    with suppress(UserError):
        saved = projects.entry(home, code.owner)
        answers = {key: node.value for key, node in saved["code"].members()}
        return code.digest if saved["anyCode"].get(values.switch, False) else answers.get(code.key)
    return None


def review(host: Host, wanted: Sequence[Code], dialogue: Dialogue | None) -> list[Code]:
    """Those that may run. One card asks about all that are new or have changed."""
    home = host.settings.home
    saved = {code: saved_answer(home, code) for code in wanted}
    unknown = [code for code in wanted if str(saved[code]).removeprefix(_DECLINED) != code.digest]
    is_agreed = bool(unknown) and _ask(host, unknown, [code for code in unknown if saved[code]], dialogue)
    return [code for code in wanted if saved[code] == code.digest or (is_agreed and code in unknown)]


def _ask(host: Host, unknown: list[Code], changed: Collection[Code], dialogue: Dialogue | None) -> bool:
    home = host.settings.home
    subject = "\n".join(f"{'Changed' if c in changed else 'New'} {c.noun} {c.name}:{c.runs}" for c in unknown)
    warning = "You have not agreed to it as it is now. It would run with your rights."
    answer = dialogue and dialogue.confirm(
        Confirmation("Run this project's code?", subject, warning, _RESPONSES)
    )
    try:
        if answer == "a":
            projects.change(home, trust.trust_root(home, host.fence.workspace), anyCode=True)
        for owner in dict.fromkeys(code.owner for code in unknown if answer in ("y", "a", "d")):
            own = (code for code in unknown if code.owner == owner)
            _record(home, owner, {code.key: _DECLINED * (answer == "d") + code.digest for code in own})
    except UserError as error:
        host.note(f"{error} You will be asked again next time.")
    if answer in ("y", "a"):
        return True
    if own_kind := [code for code in unknown if not code.is_foreign]:
        enable = f"{own_kind[0].kind} enable {own_kind[0].name}"
        way = (
            f"/{enable}"
            if dialogue
            else f"`crystal {enable}`, or pass --workspace-trust off to `crystal run`"
        )
        host.note(f"Left out the project's new or changed {_names(own_kind)}. To agree to one, use {way}.")
    if foreign := [code for code in unknown if code.is_foreign]:
        way = (
            "/hooks reload asks again"
            if dialogue
            else "Pass --claude-config on to use them, or off to hide this note"
        )
        host.note(
            f"Left out what runs code or grants rights in {_names(foreign)}. Deny and ask rules hold. {way}."
        )
    return False


def _names(codes: list[Code]) -> str:
    return some([f"{code.noun} {code.name}" for code in codes])
