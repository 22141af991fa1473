"""From what was asked for at start-up to an open session, in the order that errors should surface."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from crystalcode.base.errors import NoProtocol, ToolError, UserError
from crystalcode.base.record import Record
from crystalcode.conversation import Cancel, Json
from crystalcode.engine.agent import opening, project_choices
from crystalcode.engine.agent.services import Terms
from crystalcode.engine.agent.session import Session
from crystalcode.engine.config.catalog import Catalog
from crystalcode.engine.config.credentials import MissingKey
from crystalcode.engine.config.home import Home
from crystalcode.engine.config.setting import NEAREST_TOOLS, Setting
from crystalcode.engine.config.settings import STARTER, Settings
from crystalcode.engine.contract.events import Emit, Note
from crystalcode.engine.contract.front_end import Divert, Reserved
from crystalcode.engine.contract.operator import Dialogue
from crystalcode.engine.models import auxiliary, remembered, selector
from crystalcode.engine.models.clients import Models
from crystalcode.engine.models.remembered import Wanted
from crystalcode.engine.models.selector import Choice, Selection
from crystalcode.engine.tools import images
from crystalcode.engine.workspace import access

_SIDES = {
    Settings.reviewer: "reviewer",
    Settings.second_reviewer: "second reviewer",
    Settings.summarizer: "summarizer",
    Settings.describer: "imageModel",
    Settings.pursuer: "checker",
    Settings.pursue_summarizer: "checker's summarizer",
}


class Launch(Record):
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
    terms: Terms = Terms()
    rules: Sequence[tuple[str, str]] = ()  # Directories as given, each with its mode.
    in_space: bool = False
    work_tree: str | None = None  # Its branch.
    picked: opening.Picked | None = None
    images: Sequence[str] = ()  # Full paths, for the first message.
    max_cost: float | None = None  # In dollars.
    record: str | None = None  # The full path of a script to save the replies in.
    more_folders: Sequence[str] = ()  # They count as workspace, unless a rule says otherwise.
    new_id: str = ""  # For a new session whose id the front end has given out already.
    offers_set_up: bool = True  # With no key, the dialogue asks for one.


def open_session(
    launch: Launch,
    emit: Emit,
    dialogue: Dialogue | None = None,
    adopt: Callable[[Settings], object] = lambda settings: None,
    reserved: Reserved = Reserved(),  # noqa: B008
    divert: Divert | None = None,
    hold_image: Callable[[str], object] = lambda marker: None,
) -> Session:
    """Opens the session that was asked for. Without a dialogue, whatever needs a person is an error.

    `adopt` gets the settings before anything is asked, and `hold_image` the marker of each of the images.
    """

    def note(message: str) -> None:
        emit(Note(message))

    home = Home(launch.home)
    home.prepare(STARTER)
    workspace = opening.workspace_at(home.space() if launch.in_space else launch.workspace)
    settings = Settings(home)
    settings.values.update(launch.overrides)
    settings.flagged = launch.overrides
    if launch.trust:
        settings.values[Settings.workspace_trust] = launch.trust != "off"
    adopt(settings.frozen())
    catalog = Catalog(home, settings.root)
    for message in (*settings.notes, *catalog.notes):
        note(message)
    if home.problem:
        note(f"Cannot write to {home.root}: {home.problem}. Nothing is saved; --home names another place.")

    def select(asked: Choice) -> Selection:
        choice = selector.with_environment(asked)
        try:
            return selector.select(choice, catalog, settings, note)
        except MissingKey as missing:
            if dialogue is None or not launch.offers_set_up:
                raise
            from crystalcode.engine.models import first_run

            return first_run.set_up(missing.endpoint, choice, catalog, settings, dialogue, note)

    def select_for_resumed(saved: Json) -> Selection:
        chosen = select(remembered.completed(launch.choice, saved))
        session.model.shared.general_key_at = chosen.place
        return chosen

    flagged, first = project_choices.flagged(launch.choice, launch.overrides, launch.mode), None
    if launch.resume is None and Settings.model not in flagged:
        file = project_choices.usable_file(settings, workspace, launch.trust == "restricted")
        first = project_choices.first_model(file, catalog, settings, note)
    selection = first or (select(launch.choice) if launch.resume is None else selector.UNDECIDED)
    place = selector.usual_place(catalog, settings) if first else selection.place
    terms = launch.terms._replace(restricted=launch.trust == "restricted", overrides=launch.overrides)
    new_id = launch.new_id if launch.resume is None else ""
    session = Session(Models(settings, catalog, place), terms, workspace, emit, reserved, divert, new_id)
    session.model.take(selection)
    if launch.max_cost:
        from crystalcode.engine.models.spending import Spending

        session.model.shared.spending = Spending(launch.max_cost, session.note)
    session.choices.outranked |= flagged
    try:
        _check_tools(session)
        if launch.record:
            session.model.shared.record_to(launch.record)
        if launch.work_tree:
            opening.require_trust(session, workspace, dialogue)
            session.enter(workspace := session.work_tree(workspace, launch.work_tree))
        if launch.resume is None:
            session.rights.settle()
        else:
            fixed = workspace if launch.workspace or launch.in_space or launch.work_tree else None
            wanted = Wanted(select_for_resumed, launch.choice, Settings.thinking not in launch.overrides)
            stays = bool(launch.work_tree)
            if not opening.resume(session, launch.resume, dialogue, fixed, launch.picked, wanted, stays):
                raise UserError("No session was chosen.")
        _prepare(session, launch, dialogue, first)
        for path in launch.images:
            hold_image(_attached(session, path))
    except BaseException:
        session.close()
        session.leave_work_trees()
        raise
    return session


def _prepare(session: Session, launch: Launch, dialogue: Dialogue | None, first: Selection | None) -> None:
    _apply_model_flags(launch, session.model.selection, session.settings)
    try:
        _check_models(session, launch)
        needs_plugin = False
    except NoProtocol:  # A plugin may have it, and none may load before the workspace is trusted.
        needs_plugin = True
    if session.settings.sandbox != "off":
        _check_sandbox(session)
    session.services.undo.check()
    opening.require_trust(session, session.fence.workspace, dialogue)
    if dialogue and session.choices.is_unread:  # The folder has only now been trusted.
        session.rights.settle()
    session.choices.take_up(dialogue, first)
    if launch.terms.unattended:  # Its message comes at once.
        session.look_around()
    if launch.rules:
        given = access.merged(access.rule(session.fence, *rule) for rule in launch.rules)
        session.thread.state.access = {**session.thread.state.access, **given}
    elif launch.resume is None:
        opening.default_rules(session)
    added = dict(access.rule(session.fence, folder, "write") for folder in launch.more_folders)
    session.thread.state.access = added | session.thread.state.access
    if launch.mode:
        session.thread.state.mode = mode_named(session, launch.mode)
    opening.settle_mode(session)
    cancel = dialogue.cancel if dialogue else Cancel()
    session.services.extensions.give(launch.terms.tools)
    session.services.extensions.load(cancel, dialogue)
    cancel.check()
    if needs_plugin:
        _check_models(session, launch)
    session.request()  # A broken prompt file is named now, and a forced one that is missing stops us.


def _attached(session: Session, path: str) -> str:
    if not (selection := session.model.selection).model.images:
        raise UserError(f"{selection.name} takes no images. Drop --image, or choose a model with imageInput.")
    try:
        return images.attach(session, path)
    except ToolError as error:
        raise UserError(f"--image: {error}") from None


def _check_sandbox(session: Session) -> None:
    from crystalcode.engine.shell.sandbox import levels

    levels.require(session.settings.sandbox)
    session.services.toolbox.set_sandboxed(True)
    session.refresh()
    if gaps := levels.kernel_gaps():
        session.note(f"On this kernel the sandbox does not stop {' or '.join(gaps)}.")


def mode_named(session: Session, name: str) -> str:
    if name.lower() not in ("plan", "work") and name.lower() not in session.library.modes:
        raise UserError(f"There is no enabled mode '{name}'. Choose from {', '.join(session.library.modes)}.")
    return name.lower()


def _apply_model_flags(launch: Launch, selection: Selection, settings: Settings) -> None:
    budgets = selection.budgets if len(selection.budgets) > 1 else ()
    flags = (
        ("context", launch.context, Settings.contexts, budgets),
        ("tier", launch.tier, Settings.tiers, selection.model.tiers),
        ("speed", launch.speed, Settings.speeds, selection.model.speeds),
    )
    for flag, value, setting, listed in flags:
        if value is not None:
            selector.require_listed(selection, flag, value, listed)
            settings.values[setting] = selector.choosing(selection, value)(settings.values[setting])


def _check_models(session: Session, launch: Launch) -> None:
    session.model.use(session.model.selection)
    gears = [(session.model.selection, Settings.thinking)]
    for group, what in _SIDES.items():
        if not (found := auxiliary.configured(session.model, group, what)):
            continue
        selection = found.selection
        gears.append((selection, group.thinking))
        for setting, name, listed in (
            (group.tier, "tier", selection.model.tiers),
            (group.speed, "speed", selection.model.speeds),
        ):
            if setting and setting in launch.overrides:
                selector.require_listed(selection, name, launch.overrides[setting], listed)
        if group is Settings.describer and not selection.model.images:
            raise UserError(f"The imageModel {selection.name} takes no images. Choose one with imageInput.")
    for selection, setting in gears:
        if (gear := launch.overrides.get(setting, "default")) not in ("default", *selection.gears):
            session.note(
                f"{selection.name} has no thinking effort '{gear}', so the provider's default is used."
            )


def _check_tools(session: Session) -> None:
    """A name that we lack is a slip in a flag, but in the file it may be another release's tool."""
    built_in = session.services.toolbox.built_in

    def lacking(lists: Mapping[str, Sequence[str]]) -> list[str]:
        return sorted({name for names in lists.values() for name in names} - built_in.keys())

    flagged = lacking(session.services.terms.disabled_tools)
    for name in sorted({*flagged, *lacking(session.settings.disabled_tools)}):
        problem = f"names {name}, which is no built-in tool. They are {', '.join(built_in)}"
        if name in NEAREST_TOOLS:
            problem = (
                f"names {name}, which is no tool here. Disabling it does not disable {NEAREST_TOOLS[name]}"
            )
        elif name in flagged:
            raise UserError(f"--disable-tool {problem}.")
        in_file = session.settings.root["disabledBuiltInTools"]
        session.note(f"--disable-tool {problem}." if name in flagged else in_file.remark(problem))
