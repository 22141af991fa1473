"""The commands that list and switch manifests without a session."""

from __future__ import annotations

import os
from typing import Any

from crystalcode.cli.flag_values import is_ruled, source_of
from crystalcode.engine.agent.opening import workspace_at
from crystalcode.engine.config.home import Home
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.library import manifests, texts
from crystalcode.engine.library.manifests import ATTACHMENTS, SETS, ManifestEntry
from crystalcode.terminal import detect

_COLUMNS = ("Directory", "Source", "Enabled", "Effective", "Order", "Name", "Description", "Path")


def _row(entry: ManifestEntry) -> tuple[str, ...]:
    enabled = "Yes" if entry.enabled else "No"
    order = "-" if entry.order is None else str(entry.order)
    about = entry.problem or entry.description
    return (
        entry.name,
        entry.source.capitalize(),
        "-" if entry.problem else enabled,
        "Yes" if entry.effective else "No",
        order,
        entry.title,
        about,
        entry.folder,
    )


def run(command: str, given: dict[str, Any]) -> str:
    if command == "mcp":
        from crystalcode.cli import mcp_entries
        from crystalcode.engine.config.tool_names import name_here

        if "add" in given or "add-json" in given:
            return mcp_entries.add(given)
        if "login" in given or "logout" in given:
            from crystalcode.cli import sign_in

            sign_in.run(given)
            return ""
        if "remove" in given:
            return mcp_entries.remove(given)
        if "<name>" in given:
            given = given | {"<name>": name_here(given["<name>"])}
    ruled = is_ruled(given)
    source = source_of(given)
    manage = _prompts if command.startswith("prompt") else _extensions
    return manage(command, given, Home(given.get("--home")), source, ruled)


def _extensions(command: str, given: dict[str, Any], home: Home, source: str | None, ruled: bool) -> str:
    from crystalcode.engine.extensions.inventory import INVENTORIES

    inventory = INVENTORIES[command]
    entries = inventory.scan(home, workspace := workspace_at(given.get("--workspace")))
    if "list" in given:
        listed = [entry for entry in entries if source in (None, entry.source)]
        rows = [inventory.row(entry) for entry in listed if entry.source != "bundled"]
        bundled = [
            f"Bundled: {e.name}{'' if e.enabled else ' (disabled)'}\n"
            for e in listed
            if e.source == "bundled" and e.effective
        ]
        table = detect.table_text(inventory.columns, rows, ruled) if rows else f"No {inventory.kind.noun}s.\n"
        return table + "".join(bundled)
    if "show" in given:
        row = inventory.row(manifests.find(inventory.kind, entries, given["<name>"], source))
        return detect.table_text(("Field", "Value"), list(zip(inventory.columns, row, strict=True)), ruled)
    return inventory.turn(Settings(home), workspace, given["<name>"], source, "enable" in given) + "\n"


def _prompts(command: str, given: dict[str, Any], home: Home, source: str | None, ruled: bool) -> str:
    kind = SETS if command == "promptsets" else ATTACHMENTS
    entries = manifests.scan(kind, home, workspace_at(given.get("--workspace")))
    if "list" in given:
        rows = [_row(entry) for entry in entries if source in (None, entry.source)]
        return detect.table_text(_COLUMNS, rows, ruled) if rows else f"No {kind.noun}s.\n"
    entry = manifests.find(kind, entries, given["<name>"], source)
    if "show" in given:
        prompts = [
            name
            for name in texts.NAMES
            if any(os.path.exists(f"{entry.folder}/{name}.{e}") for e in ("md", "txt"))
        ]
        fields = [*zip(_COLUMNS, _row(entry), strict=True), ("Prompts", ", ".join(prompts))]
        return detect.table_text(("Field", "Value"), fields, ruled)
    action = "enable" if "enable" in given else "disable"
    if kind is SETS and action == "enable":
        texts.enable_set(home, entry.name)
    else:
        texts.arrange(home, entries, entry, action)
    shadowed = "" if entry.effective else " The project's entry of that name replaces it."
    return f"{action.capitalize()}d the {kind.noun} {entry.name}.{shadowed}\n"
