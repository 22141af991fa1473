"""From what was asked for at start-up to an open session, in the order that errors should surface."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from crystalcode.engine import model, registry
from crystalcode.engine.config import trust
from crystalcode.engine.config.catalog import Catalog
from crystalcode.engine.config.credentials import MissingKey
from crystalcode.engine.config.home import Home
from crystalcode.engine.config.settings import STARTER, Setting, Settings
from crystalcode.engine.errors import Untrusted, UserError, reason
from crystalcode.engine.events import Emit, Note
from crystalcode.engine.model import Choice, Selection
from crystalcode.engine.operator import Dialogue, Option
from crystalcode.engine.session import Session
from crystalcode.engine.store import log


class Launch(NamedTuple):
    """Flags, checked for form. They last for this process and are never saved."""

    choice: Choice = Choice()
    overrides: Mapping[Setting[Any], Any] = {}
    home: str | None = None
    workspace: str | None = None
    mode: str | None = None
    resume: str | None = None
    context: int | None = None
    tier: str | None = None
    speed: str | None = None
    trust: str | None = None  # "on", "off" or "restricted"; None follows config.json.


def workspace_at(path: str | None, base: str = "") -> str:
    try:
        real = os.path.realpath(os.path.join(base, os.path.expanduser(path or ".")))
        os.scandir(real).close()
    except (OSError, ValueError) as error:
        problem = reason(error) if isinstance(error, OSError) else error
        raise UserError(f"Cannot work in {path or 'this directory'}: {problem}. Name another.") from None
    return real


def open_session(
    launch: Launch, emit: Emit, dialogue: Dialogue | None = None, adopt: Callable[[Settings], object] = id
) -> Session:
    """Without a dialogue, whatever needs a person is an error.

    `adopt` gets the settings before anything is asked.
    """

    def note(message: str) -> None:
        emit(Note(message))

    workspace, home = workspace_at(launch.workspace), Home(launch.home)
    home.prepare(STARTER)
    settings = Settings(home)
    settings.values.update(launch.overrides)
    adopt(settings)
    catalog = Catalog(home, settings.root["providers"])
    for message in (*settings.notes, *catalog.notes):
        note(message)
    if home.problem:
        note(f"Cannot write to {home.root}: {home.problem}. Nothing is saved; --home names another place.")
    choice = model.with_environment(launch.choice)
    try:
        selection = model.select(choice, catalog, settings, note)
    except MissingKey as missing:
        if dialogue is None:
            raise
        from crystalcode.engine import first_run

        selection = first_run.set_up(missing.endpoint, choice, catalog, settings, dialogue, note)
    _apply_model_flags(launch, selection, settings)
    if Settings.thinking in launch.overrides and settings.thinking not in ("default", *selection.gears):
        note(
            f"{selection.name} has no thinking gear '{settings.thinking}', so the provider's default is used."
        )
    if settings.approval in ("review", "audit"):
        note(f"This release has no reviewer, so approval mode {settings.approval} asks you instead.")

    restricted = launch.trust == "restricted" and not trust.is_trusted(
        home, trust.trust_root(home, workspace)
    )
    session = Session(settings, catalog, registry.built_in(), selection, workspace, emit, restricted)
    if launch.trust:
        settings.values[Settings.workspace_trust] = launch.trust == "on"
    try:
        if launch.resume is not None:
            fixed = workspace if launch.workspace else None
            if not resume(session, launch.resume, dialogue, fixed):
                raise UserError("No session was chosen.")
        enter(session, session.fence.workspace, dialogue)
    except BaseException:
        session.close()
        raise
    if launch.mode:
        session.set_mode(launch.mode)
    return session


def _apply_model_flags(launch: Launch, selection: Selection, settings: Settings) -> None:
    budgets = selection.budgets if len(selection.budgets) > 1 else ()
    flags = (
        ("context", launch.context, Settings.contexts, budgets),
        ("tier", launch.tier, Settings.tiers, selection.model.tiers),
        ("speed", launch.speed, Settings.speeds, selection.model.speeds),
    )
    for flag, value, setting, listed in flags:
        if value is not None:
            model.require_listed(selection, flag, value, listed)
            settings.values[setting] = model.choosing(selection, value)(settings.values[setting])


def enter(session: Session, workspace: str, dialogue: Dialogue | None) -> None:
    if session.settings.workspace_trust:
        require_trust(session, workspace, dialogue)
    session.enter(workspace)


def resume(session: Session, value: str, dialogue: Dialogue | None, fixed: str | None = None) -> bool:
    """`value` is an id, a directory, `all`, or empty for this workspace. False if nothing was chosen."""
    from crystalcode.engine.store import listing

    home, here = session.settings.home, session.fence.workspace
    is_folder = bool(value) and os.path.isdir(os.path.join(here, os.path.expanduser(value)))
    if log.is_id(value.lower()) and is_folder:
        raise UserError(f"{value} is both a session id and a directory. For the directory, write ./{value}")
    if value not in ("", "all") and not is_folder:
        session.resume(value)
        return True
    if dialogue is None:
        raise UserError("Choosing a session needs a terminal. Give its id: --resume <id>.")
    folder = None if value == "all" else workspace_at(value, here)
    if fixed and folder and fixed != folder:
        raise UserError(f"--workspace is {fixed} but --resume names {folder}. Give one of them.")
    if folder and session.settings.workspace_trust:
        require_trust(session, folder, dialogue)
    found = [saved for saved in listing.sessions(home, folder) if saved.id != session.log.id]
    if not found:
        raise UserError(f"There is no saved session{f' for {folder}' if folder else ''} to resume.")
    options = [
        Option(saved.title or saved.id, saved.description(with_workspace=not folder)) for saved in found
    ]
    if (index := dialogue.choose("Resume a session", options)) is None:
        return False
    workspace = folder or workspace_at(found[index].workspace)
    if not folder and session.settings.workspace_trust:
        require_trust(session, workspace, dialogue)
    session.resume(found[index].id)
    session.enter(workspace)
    return True


def require_trust(session: Session, workspace: str, dialogue: Dialogue | None, leaving: bool = False) -> None:
    """With `leaving`, a refusal ends the program."""
    home = session.settings.home
    root = trust.trust_root(home, workspace)
    if root in session.vouched or trust.is_trusted(home, root):
        return
    if dialogue is None:
        raise Untrusted(
            f"{root} is not a trusted workspace. Start `crystal` there on a terminal once and trust it, or "
            "pass --workspace-trust restricted (ignores the project's own configuration) or off."
        )
    if not dialogue.trust(root):
        raise Untrusted(f"{root} was not trusted, so nothing was opened there.", leaving)
    try:
        trust.set_trusted(home, root, True)
    except UserError as error:
        session.vouched.add(root)
        session.note(f"{error} You will be asked again next time.")
