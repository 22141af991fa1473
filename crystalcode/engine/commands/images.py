"""`/attach`, `/trim`, and the image on the clipboard."""

from __future__ import annotations

from collections.abc import Callable

from crystalcode.base import values
from crystalcode.base.errors import ToolError, UserError
from crystalcode.base.wording import counted
from crystalcode.engine.agent.session import Session
from crystalcode.engine.commands.preferences import flip
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.commands import ANY, SWITCH, Attach, Call, Command, Output, tree
from crystalcode.engine.store import media, model_context
from crystalcode.engine.tools import images


def require_images(session: Session) -> None:
    if not (selection := session.model.selection).model.images:
        raise UserError(f"{selection.name} takes no images. Choose a model with imageInput.")


def _attach(call: Call[Session]) -> Output:
    if not call.words:
        raise UserError("Name an image: /attach <path>")
    return Attach(of_file(call.session, " ".join(call.words)))


def of_file(session: Session, path: str) -> str:
    require_images(session)
    try:
        return images.attach(session, path)
    except ToolError as error:
        raise UserError(str(error)) from None


def paste(session: Session, read: Callable[[], bytes], what: str) -> str:
    """Gives the marker of the image that `read` gives, which an error calls `what`. Raises UserError."""
    require_images(session)
    try:
        return session.thread.attach(media.checked(read(), session.model.target))
    except ValueError as error:
        raise UserError(f"{what} {error}.") from None


def _trim(call: Call[Session]) -> Output:
    from crystalcode.engine.compaction import old_images

    thread, settings = call.session.thread, call.session.settings
    if (word := " ".join(call.words)).lower() in SWITCH:
        return f"Leaving old images out: {flip(call, Settings.trim)}"
    if word and not word.isdecimal():
        raise UserError("Use /trim, /trim <how many to keep>, or /trim on|off.")
    count = call.word(values.count(0)) if word else settings.trim_keep
    thread.trim(leaving := old_images.all_but(count, thread, settings))
    staying = len(model_context.image_numbers(thread.items))
    said = f"Left out {counted(len(leaving), 'image')}. The model still gets {staying:,}."
    if staying > count and not settings.trim_own:
        return f"{said} Those that you attached stay, unless resourceTrim.includeUserResources is set."
    return said


COMMANDS = (
    Command(("attach", "image"), "<path>", "Attach an image to the next message", _attach, busy_forms=ANY),
    Command(
        ("trim",), "[n | on | off]", "Leave all but the newest images out of requests", _trim, tree(SWITCH)
    ),
)
