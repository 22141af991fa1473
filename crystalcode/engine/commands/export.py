"""`/export`: the whole conversation as Markdown, JSON or a web page."""

from __future__ import annotations

import os
import time
from itertools import chain

from crystalcode.base import disk, values
from crystalcode.base.disk import PRIVATE
from crystalcode.base.errors import UserError, reason
from crystalcode.conversation import Message
from crystalcode.engine.agent.session import Session
from crystalcode.engine.contract.commands import ANY, Call, Command, Output, tree
from crystalcode.engine.store import archive, reading
from crystalcode.engine.store.archive import FORMATS, contents

_USAGE = f"/export {'|'.join(FORMATS)} [path] [--system]"
_BEFORE_SHARING = "Known secrets are masked. Read the page before you share it.\n"


def _export(call: Call[Session]) -> Output:
    if not call.words:
        return f"Usage: {_USAGE}"
    session, form = call.session, call.head(values.one_of(*FORMATS, aliases={"md": "markdown"}))
    given = [word for word in call.words[1:] if word.lower() != "--system"]
    if len(given) > 1:
        raise UserError(f"Use {_USAGE}; put a path with spaces in quotes.")
    if not session.thread.items:
        raise UserError("There is nothing to export yet.")
    place, log = session.settings.export_directory, session.thread.log
    folders = {
        "home": session.settings.home.path("exports"),
        "workspace": f"{session.fence.workspace}/.crystal/exports",
    }
    path = os.path.join(folders.get(place) or os.path.expanduser(place), os.path.expanduser("".join(given)))
    if not os.path.basename(path) or os.path.isdir(path):
        path = os.path.join(path, f"{log.id}-{time.strftime('%Y%m%d-%H%M%S')}.{FORMATS[form]}")
    elif os.path.lexists(path):
        raise UserError(f"{path} exists and was left as it is. Name another file.")
    try:
        has_prompt = "--system" in map(str.lower, call.words)
        prompt = [Message("system", session.request().system)] if has_prompt else []
        with log.contents() as reader:
            whole = contents.of(
                session.settings.home,
                log.id,
                session.fence.workspace,
                contents.created_in(reader),
                lambda: chain(prompt, reading.archived(reader)),
                session.thread.state,
            )
            disk.make_folders(os.path.dirname(path), session.fence.workspace)
            disk.write_new(path, archive.encoded(whole, form), PRIVATE)
    except OSError as error:
        raise UserError(f"Cannot export to {path}: {reason(error)}.") from None
    return _BEFORE_SHARING * (form == "html") + f"Exported to {path}"


COMMANDS = (
    Command(
        ("export",),
        _USAGE.partition(" ")[2],
        "Write the whole conversation to a file",
        _export,
        tree(dict.fromkeys(FORMATS, ("--system",))),
        busy_forms=ANY,
        slow=True,
    ),
)
