"""Changes which conversation a session holds, or where it works."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from crystalcode.conversation import Cancel
from crystalcode.engine.approvals import access
from crystalcode.engine.config import trust
from crystalcode.engine.errors import InUse, Untrusted, UserError, reason
from crystalcode.engine.operator import Dialogue, Option
from crystalcode.engine.session import Session
from crystalcode.engine.store import log
from crystalcode.engine.store.log import Log
from crystalcode.engine.store.state import State
from crystalcode.engine.wording import counted

if TYPE_CHECKING:
    from crystalcode.engine.store.listing import Summary

# Waits for the answer to a picker that the front end has put up already.
Picked = Callable[[Callable[[str], None], Cancel], "Summary | None"]


def workspace_at(path: str | None, base: str = "") -> str:
    try:
        real = os.path.realpath(os.path.join(base, os.path.expanduser(path or ".")))
        os.scandir(real).close()
    except (OSError, ValueError) as error:
        problem = reason(error) if isinstance(error, OSError) else error
        raise UserError(f"Cannot work in {path or 'this directory'}: {problem}. Name another.") from None
    return real


def require_trust(session: Session, workspace: str, dialogue: Dialogue | None, leaving: bool = False) -> None:
    """With `leaving`, a refusal ends the program."""
    home = session.settings.home
    root = trust.trust_root(home, workspace)
    if not session.settings.workspace_trust or root in session.vouched or trust.is_trusted(home, root):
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


def default_rules(session: Session) -> None:
    session.state.access = access.defaults(session.fence, session.note)
    session.refresh()


def settle_mode(session: Session) -> None:
    """Plan stands in for a mode that is gone, since nobody knows what that allowed."""
    if session.role.name.lower() != session.state.mode:
        session.note(f"There is no mode {session.state.mode} here, so the session is in Plan.")
        session.set_mode("plan")


def enter(session: Session, workspace: str, dialogue: Dialogue | None) -> None:
    require_trust(session, workspace, dialogue)
    with session.extensions.changing(_cancel_of(dialogue)):
        session.enter(workspace)
    default_rules(session)
    settle_mode(session)


def _cancel_of(dialogue: Dialogue | None) -> Cancel:
    return dialogue.cancel if dialogue else Cancel()


def clear(session: Session, dialogue: Dialogue | None) -> None:
    state = State()
    state.mode = session.state.mode
    with session.extensions.changing(_cancel_of(dialogue)):
        session.begin(Log(session.settings.home, session.fence.workspace, session.note), [], state)
    default_rules(session)


def load(session: Session, dialogue: Dialogue | None, session_id: str, workspace: str | None = None) -> None:
    """If the saved session cannot be opened, the present one goes on."""
    from crystalcode.engine.store import copies

    if (session_id := log.checked_id(session_id)) == session.log.id:
        raise UserError("That is the session you are in.")
    copies.adopt(session.settings.home, session_id)
    opened = Log(session.settings.home, workspace or session.fence.workspace, session.note)
    items, state, damaged = opened.resume(session_id)
    rules, state.access = state.access, {}
    for path, mode in rules.items():
        try:
            state.access.update([access.rule(session.fence, path, mode)])
        except access.Missing as error:
            session.note(str(error))
        except UserError as error:
            opened.close()
            raise UserError(f"{error} Continue a copy without its rules: /fork {session_id}") from None
    for child_id, child in state.children.items():
        if str(child.get("status")).lower() == "running":
            state.put("children", child_id, {**child, "status": "interrupted"})
    with session.extensions.changing(_cancel_of(dialogue)):
        session.begin(opened, items, state)
        if workspace:
            session.enter(workspace)
    if damaged:
        session.note(f"Skipped {counted(damaged, 'damaged record')} of this session; the rest is intact.")


def fork(session: Session, dialogue: Dialogue | None, session_id: str, workspace: str | None = None) -> None:
    from crystalcode.engine.store import copies

    load(
        session,
        dialogue,
        copies.fork(session.settings.home, session_id, workspace or session.fence.workspace),
        workspace,
    )
    default_rules(session)


def resume(
    session: Session,
    value: str,
    dialogue: Dialogue | None,
    fixed: str | None = None,
    picked: Picked | None = None,
) -> bool:
    """`value` is an id, a directory, `all`, or empty for this workspace. False if nothing was chosen."""
    is_folder = bool(value) and os.path.isdir(
        os.path.join(session.fence.workspace, os.path.expanduser(value))
    )
    if log.is_id(value.lower()) and is_folder:
        raise UserError(f"{value} is both a session id and a directory. For the directory, write ./{value}")
    chosen: tuple[str, str | None] | None = (value, None)
    if value in ("", "all") or is_folder:
        chosen = _pick(session, value, dialogue, fixed, picked)
    if chosen is None:
        return False
    try:
        load(session, dialogue, *chosen)
    except InUse:
        if dialogue is None:
            raise
        options = [
            Option("Fork it", "continue a copy under a new id"),
            Option("Leave it", "crystal attach takes it over"),
        ]
        if dialogue.choose("That session is open in another process.", options) != 0:
            return False
        fork(session, dialogue, *chosen)
    return True


def _pick(
    session: Session, value: str, dialogue: Dialogue | None, fixed: str | None, picked: Picked | None
) -> tuple[str, str] | None:
    if dialogue is None:
        raise UserError("Choosing a session needs a terminal. Give its id: --resume <id>.")
    folder = None if value == "all" else workspace_at(value, session.fence.workspace)
    if fixed and folder and fixed != folder:
        raise UserError(f"--workspace is {fixed} but --resume names {folder}. Give one of them.")
    if folder and value:
        require_trust(session, folder, dialogue)
    saved = picked(session.note, dialogue.cancel) if picked else _choose(session, folder, dialogue)
    if saved is None:
        return None
    workspace = folder or workspace_at(saved.workspace)
    require_trust(session, workspace, dialogue)
    return saved.id, workspace


def _choose(session: Session, folder: str | None, dialogue: Dialogue) -> Summary | None:
    from crystalcode.engine.store import listing

    found = [
        s for s in listing.sessions(session.settings.home, folder, session.note) if s.id != session.log.id
    ]
    if not found:
        raise UserError(f"There is no saved session{f' for {folder}' if folder else ''} to resume.")
    index = dialogue.choose(listing.PICKER_TITLE, [Option(*saved.option(not folder)) for saved in found])
    return None if index is None else found[index]
