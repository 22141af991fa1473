"""Changes which conversation a session holds, or where it works."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from crystalcode.base import filesystem, repository
from crystalcode.base.errors import InUse, Untrusted, UserError, reason
from crystalcode.base.wording import counted
from crystalcode.conversation import Cancel
from crystalcode.engine.agent.project_choices import CHOICES
from crystalcode.engine.agent.session import Session
from crystalcode.engine.config import trust
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.operator import Confirmation, Dialogue, Option, Response
from crystalcode.engine.models import remembered
from crystalcode.engine.models.remembered import Wanted
from crystalcode.engine.store import log
from crystalcode.engine.store.log import Log
from crystalcode.engine.store.state import State
from crystalcode.engine.workspace import access, surroundings
from crystalcode.engine.workspace.fence import inside

if TYPE_CHECKING:
    from crystalcode.engine.contract.saved_sessions import Summary

LATEST = "--continue"  # In place of an id: the newest session of the workspace.
# Waits for the answer to a picker that the front end has put up already.
Picked = Callable[[Callable[[str], None], Cancel], "Summary | None"]
_TRUST = Confirmation(
    "Trust this folder?",
    "",
    "A trusted folder's files instruct the agent, and its .crystal/ may run code. Trust it only if you know "
    "where it came from.",
    (Response("y", "Trust", "Yes, trust it"), Response("n", "No", "No")),
    on_enter="y",
)


def workspace_at(path: str | None, base: str = "") -> str:
    try:
        real = filesystem.real(os.path.join(base, os.path.expanduser(path or ".")))
        os.scandir(real).close()
    except (OSError, ValueError) as error:
        problem = reason(error) if isinstance(error, OSError) else error
        raise UserError(f"Cannot work in {path or 'this directory'}: {problem}. Name another.") from None
    return real


def require_trust(session: Session, workspace: str, dialogue: Dialogue | None, leaving: bool = False) -> None:
    """Asks about a workspace that is not trusted yet. With `leaving`, a refusal ends the program."""
    home = session.settings.home
    root = trust.trust_root(home, workspace)
    is_checked = session.settings.workspace_trust and not session.services.terms.restricted
    if not is_checked or root in session.services.vouched or trust.is_trusted(home, workspace):
        return
    if dialogue is None:
        advice = "Start `crystal` there on a terminal once and trust it"
        if session.services.terms.unattended:  # Only `crystal run` has the flag.
            advice += ", or pass --workspace-trust restricted (ignores the project's configuration) or off"
        raise Untrusted(f"{root} is not a trusted workspace. {advice}.")
    if dialogue.confirm(_TRUST._replace(subject=root)) != "y":
        raise Untrusted(f"{root} was not trusted, so nothing was opened there.", leaving)
    try:
        trust.set_trusted(home, workspace, True)
    except UserError as error:
        session.services.vouched.add(root)
        session.note(f"{error} You will be asked again next time.")


def default_rules(session: Session) -> None:
    session.thread.state.access = access.defaults(session.fence, session.note)
    session.refresh()


def settle_mode(session: Session) -> None:
    """Plan stands in for a mode that is gone, since nobody knows what that allowed."""
    if session.role.name.lower() != session.thread.state.mode:
        session.note(f"There is no mode {session.thread.state.mode} here, so the session is in Plan.")
        session.set_mode("plan")


def enter(session: Session, workspace: str, dialogue: Dialogue | None) -> None:
    require_trust(session, workspace, dialogue)
    with session.services.extensions.changing(dialogue):
        session.enter(workspace)
        session.rights.settle()
    session.choices.take_up(dialogue)
    default_rules(session)
    settle_mode(session)


def clear(session: Session, dialogue: Dialogue | None) -> None:
    state = State()
    state.mode = session.thread.state.mode
    with session.services.extensions.changing(dialogue):
        session.begin(Log(session.settings.home, session.fence.workspace, session.note), [], state)
        session.rights.settle(is_new_session=True)
    default_rules(session)


def _checked_rules(session: Session, session_id: str, saved: dict[str, str]) -> dict[str, str]:
    rules: dict[str, str] = {}
    for path, mode in saved.items():
        try:
            rules.update([access.rule(session.fence, path, mode)])
        except access.Missing as error:
            session.note(str(error))
        except UserError as error:
            raise UserError(f"{error} Continue a copy without its rules: /fork {session_id}") from None
    return rules


def _load(
    session: Session, dialogue: Dialogue | None, session_id: str, workspace: str, wanted: Wanted | None
) -> None:
    """If the saved session cannot be opened, the present one goes on."""
    opened = Log(session.settings.home, workspace, session.note)
    items, state, damaged = opened.resume(session_id)
    wanted = wanted or Wanted(lambda saved: session.model.selection)
    try:
        state.access = _checked_rules(session, session_id, state.access)
        require_trust(session, workspace, dialogue)
        selection = remembered.selection_for(session.model, state.model, wanted, dialogue)
    except BaseException:
        opened.close()
        raise
    for child_id, child in state.children.items():
        if str(child.get("status")).lower() == "running":
            state.put("children", child_id, {**child, "status": "interrupted"})
    if state.model.get("model") != selection.name:
        state.context_count = 0
    if not state.surroundings:
        state.surroundings = {"folder": opened.listed_under, "date": surroundings.date_of(opened.changed_at)}
    with session.services.extensions.changing(dialogue):
        if state.model and wanted.keeps_thinking:
            session.settings.values[Settings.thinking] = state.model["thinking"]
        session.model.take(selection)
        session.choices.outranked.update(CHOICES)
        session.begin(opened, items, state)
        if workspace != session.fence.workspace:
            session.enter(workspace)
        session.rights.settle(is_new_session=True)
    if damaged:
        session.note(f"Skipped {counted(damaged, 'damaged record')} of this session; the rest is intact.")


def fork(
    session: Session,
    dialogue: Dialogue | None,
    session_id: str,
    workspace: str | None = None,
    wanted: Wanted | None = None,
) -> None:
    from crystalcode.engine.store import copies

    workspace = workspace or session.fence.workspace
    _load(session, dialogue, copies.fork(session.settings.home, session_id, workspace), workspace, wanted)
    session.thread.state.pursuit = None
    default_rules(session)
    session.thread.state.driven(by_script=session.services.terms.unattended)
    session.thread.record()


def _own_folder(session: Session, session_id: str, dialogue: Dialogue | None) -> str:
    """Where the session worked. The present workspace stands in for one that was renamed or removed."""
    from crystalcode.engine.store import header, listing

    home, here = session.settings.home, session.fence.workspace
    folder = header.workspace_of(home, session_id)
    is_there, has_moved_here = os.path.isdir(folder), False
    if not is_there or listing.is_replaced(folder, here):
        saved = listing.summary_of(home, session_id)
        has_moved_here = bool(saved and saved.repository and saved.repository == repository.identity_at(here))
    if inside(folder, home.work_trees) and (has_moved_here or not is_there):
        from crystalcode.engine.work_trees import origin_of

        if origin := origin_of(home, folder, here * has_moved_here):  # The checkout is no place for it.
            require_trust(session, origin[0], dialogue)
            with suppress(UserError):
                return session.work_tree(*origin)
    if is_there and has_moved_here:
        session.note(f"This session's repository is no longer in {folder}, so it opens in {here}.")
        return here
    with suppress(UserError):
        if os.path.isabs(folder):
            return workspace_at(folder)
    if folder:
        session.note(f"This session's folder {folder} is gone, so it opens in {here}.")
    return here


def resume(
    session: Session,
    value: str,
    dialogue: Dialogue | None,
    fixed: str | None = None,
    picked: Picked | None = None,
    wanted: Wanted | None = None,
    stays: bool = False,
) -> bool:
    """Opens a saved session, by id, as `LATEST` or from a list (a folder, `all` or empty).

    False if none was chosen. `fixed` is the workspace that a flag has named. With `stays`, it holds
    also for a session from a list.
    """
    from crystalcode.engine.store import copies, listing

    home, session_id = session.settings.home, value
    is_folder = bool(value) and os.path.isdir(
        os.path.join(session.fence.workspace, os.path.expanduser(value))
    )
    if log.is_id(value.lower()) and is_folder:
        raise UserError(f"{value} is both a session id and a directory. For the directory, write ./{value}")
    if value == LATEST:
        session_id = _latest(session)
    elif value in ("", "all") or is_folder:
        if not (session_id := _pick(session, value, dialogue, fixed, picked)):
            return False
        # The list showed each session's folder, or held those of one folder.
        fixed = fixed if stays else None
    if (session_id := listing.full_id(home, session_id)) == session.thread.log.id:
        raise UserError("That is the session you are in.")
    copies.adopt(home, session_id)
    workspace = fixed or _own_folder(session, session_id, dialogue)
    try:
        _load(session, dialogue, session_id, workspace, wanted)
    except InUse:
        if dialogue is None:
            raise
        options = [
            Option("Fork it", "continue a copy under a new id"),
            Option("Leave it", "crystal attach takes it over"),
        ]
        if dialogue.choose("That session is open in another process.", options) != 0:
            return False
        fork(session, dialogue, session_id, workspace, wanted)
    return True


def _none_saved(folder: str | None) -> UserError:
    if folder is None:
        return UserError("There is no saved session to resume.")
    return UserError(
        f"There is no saved session for {folder} to resume. For other folders: crystal --resume all"
    )


def _latest(session: Session) -> str:
    from crystalcode.engine.store import listing

    folder, is_person = session.fence.workspace, not session.services.terms.unattended
    if not (saved := listing.latest(session.settings.home, folder, is_person, session.note)):
        raise _none_saved(folder)
    return saved.id


def _pick(
    session: Session, value: str, dialogue: Dialogue | None, fixed: str | None, picked: Picked | None
) -> str:
    """The id; empty if none was chosen."""
    if dialogue is None:
        raise UserError("Choosing a session needs a terminal. Give its id: --resume <id>.")
    folder = None if value == "all" else workspace_at(value, session.fence.workspace)
    if fixed and folder and fixed != folder:
        raise UserError(f"--workspace is {fixed} but --resume names {folder}. Give one of them.")
    if folder and value:
        require_trust(session, folder, dialogue)
    saved = picked(session.note, dialogue.cancel) if picked else _choose(session, folder, dialogue)
    return saved.id if saved else ""


def _choose(session: Session, folder: str | None, dialogue: Dialogue) -> Summary | None:
    from crystalcode.engine.store import listing

    every = listing.sessions(session.settings.home, folder, session.note)
    found = [saved for saved in every if saved.id != session.thread.log.id]
    if not found:
        raise _none_saved(folder)
    return dialogue.pick_session(found, folder or "")
