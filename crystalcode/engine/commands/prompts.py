"""Commands for what the model is told: prompt sets, attachments and rule files."""

from __future__ import annotations

import os

from crystalcode.base import disk, values
from crystalcode.base.errors import UserError, reason
from crystalcode.engine.agent.session import Session
from crystalcode.engine.commands.preferences import flip, save
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.commands import BARE, SWITCH, Call, Command, Output, Table, one_word, tree
from crystalcode.engine.library import manifests, texts
from crystalcode.engine.library.manifests import ATTACHMENTS, SETS


def _entries_table(entries: list[manifests.ManifestEntry], marked: set[str]) -> Table:
    rows = [
        (
            "*" if e.name in marked and e.effective else "",
            e.name,
            e.source.capitalize(),
            e.problem or e.description or e.title,
        )
        for e in entries
    ]
    return Table(("", "Name", "Source", "About"), rows)


def _prompt_set(call: Call[Session]) -> Output:
    session, home, (verb, rest) = call.session, call.session.settings.home, call.split()
    if verb == "export":
        return _export_prompts(rest)
    if verb:
        if session.services.terms.prompts.set:
            raise UserError("--prompt-set has fixed the prompt set for this process.")
        texts.enable_set(home, None if verb == "default" else verb)
        session.reload()
    own, entries = session.library.texts, manifests.scan(SETS, home, None)
    chosen = own.set.name if own.set else "default"
    if verb:
        return f"Prompt set: {chosen}"
    sources = Table(("Prompt", "Comes from"), [(name, own.source(name).origin) for name in texts.NAMES])
    sets = [_entries_table(entries, {chosen})] if entries else []
    return [f"Prompt set: {chosen}", *sets, sources]


def _export_prompts(call: Call[Session]) -> str:
    given = " ".join(call.words)
    folder = (
        call.session.fence.absolute(given) if given else call.session.settings.home.path("exports", "prompts")
    )
    paths = {name: os.path.join(folder, f"{name}.md") for name in texts.NAMES}
    try:
        for name, path in paths.items():
            if os.path.exists(path) and disk.read_text(
                path, manifests.MAX_MANIFEST_BYTES
            ).strip() != texts.built_in(name):
                raise UserError(f"{path} exists and differs, so nothing was written. Name another directory.")
        for name, path in paths.items():
            disk.make_folders(os.path.dirname(path), call.session.fence.workspace)
            disk.write_bytes(path, f"{texts.built_in(name)}\n".encode())
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {reason(error)}.") from None
    return f"Wrote the built-in prompts to {folder}"


def _attachments(session: Session) -> list[manifests.ManifestEntry]:
    return manifests.scan(ATTACHMENTS, session.settings.home, session.library.project)


def _prompt_attach(call: Call[Session]) -> Output:
    session, forced = call.session, call.session.services.terms.prompts
    if call.words:
        action, name = call.head(values.one_of("enable", "disable", "up", "down")), " ".join(call.words[1:])
        if not forced.attach or name.lower() in forced.attachments:
            raise UserError("A flag has fixed that for this process.")
        entries = _attachments(session)
        texts.arrange(session.settings.home, entries, manifests.find(ATTACHMENTS, entries, name), action)
        session.reload()
    active = [entry.name for entry in session.library.texts.attachments]
    entries = sorted(
        _attachments(session), key=lambda e: active.index(e.name) if e.name in active else len(active)
    )
    return _entries_table(entries, set(active)) if entries else "No prompt attachments."


def _rules(call: Call[Session]) -> Output:
    sides = {"global": Settings.global_rules, "project": Settings.project_rules}
    session, (verb, rest) = call.session, call.split()
    if verb in sides:
        flip(rest, sides[verb])
    elif verb:
        save(session, dict.fromkeys(sides.values(), call.word(values.switch)))
    if verb:
        session.reload()
    return "Rule files: " + ", ".join(
        f"{name} {'on' if session.settings[s] else 'off'}" for name, s in sides.items()
    )


COMMANDS = (
    Command(
        ("promptset", "prompts"),
        "[name | default | export [dir]]",
        "List or choose a prompt set, or write out the built-in prompts",
        _prompt_set,
        one_word(
            lambda session: [*manifests.listing(session.settings.home.path(SETS.folder)), "default", "export"]
        ),
        busy_forms=BARE,
    ),
    Command(
        ("promptattach",),
        "[enable|disable|up|down <name>]",
        "List or arrange the prompt attachments",
        _prompt_attach,
        tree(
            dict.fromkeys(
                ("enable", "disable", "up", "down"),
                one_word(lambda session: [e.name for e in _attachments(session)]),
            )
        ),
        busy_forms=BARE,
    ),
    Command(
        ("rules",),
        "[[global|project] on|off]",
        "Show or set which AGENTS.md files are read",
        _rules,
        tree({"global": SWITCH, "project": SWITCH, "on": (), "off": ()}),
        busy_forms=BARE,
    ),
)
