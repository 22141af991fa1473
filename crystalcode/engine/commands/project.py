"""`/init`, `/remember` and `/review`: requests that people make of every project."""

from __future__ import annotations

import os
import re

from crystalcode.base.errors import UserError, reason
from crystalcode.base.repository import git_root
from crystalcode.base.wording import printable, some
from crystalcode.conversation import unmarked, well_formed
from crystalcode.engine.agent.session import Session
from crystalcode.engine.contract.commands import ANY, Call, Command, Output, Submit, tree
from crystalcode.engine.library import texts

_GIT_SECONDS = 60
_NAMED_NEW_FILES = 50


def _init(call: Call[Session]) -> Output:
    if call.session.only_plans:
        raise UserError("/init writes a file, which this mode cannot. Switch to Work with /plan first.")
    return Submit("\n\n".join([texts.built_in("commands/init"), *call.words]))


def _remember(call: Call[Session]) -> Output:
    from crystalcode.engine.library import remembering

    session, fence = call.session, call.session.fence
    text, is_project = printable(well_formed(unmarked("".join(call.words)))).strip(), True
    if flag := re.match(r"(?i)--(user|project)(\s+|$)", text):
        text, is_project = text[flag.end() :], flag[1].lower() == "project"
    slots = session.library.slots_now()
    slot = remembering.target(slots, is_project)
    if not text:
        own = remembering.target(slots, is_project=False).path
        here = f"/remember <text> adds a line to {fence.shown(slot.path)}, for this project.\n" * is_project
        return f"{here}/remember --user <text> adds one to {own}, for all your projects."
    if path := remembering.holder(slots, text, is_project):
        return f"{fence.shown(path)} says that already."
    is_new = not os.path.exists(slot.path)
    if (guard := session.shell.guard) and "/.crystal/" in slot.path:  # It would blame a running command.
        guard.excuse([os.path.realpath(slot.path)])
    remembering.add(fence, session.settings, slots, slot, text)
    session.library.forget_instructions()
    session.services.toolbox.rights_revision += 1  # Every agent then builds its prompt again, also in a turn.
    scope = "this project. /remember --user is for all of yours" if is_project else "all your projects"
    return f"Added to {'the new file ' * is_new}{fence.shown(slot.path)}, for {scope}."


def _review(call: Call[Session]) -> Output:
    from crystalcode.engine.shell.inert_git import DIFF, InertGit
    from crystalcode.engine.shell.ruled_lines import closed_in_git
    from crystalcode.engine.shell.sandbox.git import attributes_with_secrets
    from crystalcode.engine.store.outputs import MAX_FILE_BYTES
    from crystalcode.engine.workspace.secrets import project

    session, base = call.session, " ".join(call.words)
    workspace, environment = session.fence.workspace, session.shell.environment
    git = InertGit(git_root(workspace) or workspace, environment, _GIT_SECONDS)
    if (changes := git.changes(workspace)) is None:
        raise UserError(
            "/review needs Git and a repository that it can read. Name the files in a message instead."
        )
    if base and (base[0] == "-" or not (start := git.run("merge-base", base, "HEAD"))):
        raise UserError(
            f"{base} is no branch or commit that shares history with this one. Name one, such as main."
        )
    if not base:
        start = git.run("rev-parse", "--verify", "HEAD") or "--cached"
    hiding = f"core.attributesFile={attributes_with_secrets(session.settings.home, environment)}"
    diff = git.run(
        "-c",
        hiding,
        "-C",
        workspace,
        *DIFF,
        "--relative",
        (start or "").strip(),
        "--",
        *closed_in_git(session.fence),
    )
    new = [path for state, path in changes if state == "??"]
    what = f"the changes since this branch left {base}" if base else "the uncommitted changes"
    if diff is None:
        raise UserError(f"Git could not give {what}. Run git diff to see why.")
    if not (diff or new):
        raise UserError(
            "There is nothing to review." + " For a branch, name its base: /review main" * (not base)
        )
    said = [f"Review {what}."]
    if new:
        said.append(
            f"Git does not track these yet, so read them: {some([*map(repr, new)], _NAMED_NEW_FILES)}."
        )
    if diff:
        masker = session.masker.with_more(project.secrets(diff, workspace, from_git=True))
        try:
            path, file = session.outputs.create()
            with file:
                file.write(masker.masked(diff).encode()[:MAX_FILE_BYTES])
        except OSError as error:
            raise UserError(f"Cannot save the diff in {session.outputs.folder}: {reason(error)}.") from None
        said.append(f'The diff is @"{path}"')
    return Submit(" ".join(said), is_review=True)


COMMANDS = (
    Command(("init",), "[wishes]", "Have the agent draft an AGENTS.md for this project", _init, raw=True),
    Command(
        ("remember",),
        "[--user] <text>",
        "Add a line to the project's instructions, or to your own",
        _remember,
        tree(("--user", "--project")),
        busy_forms=ANY,
        raw=True,
    ),
    Command(("review",), "[base]", "Review the uncommitted changes, or all since a base branch", _review),
)
