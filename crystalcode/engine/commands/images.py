"""`/attach`, and the image on the clipboard."""

from __future__ import annotations

from collections.abc import Callable

from crystalcode.base.errors import ToolError, UserError
from crystalcode.engine.agent.session import Session
from crystalcode.engine.contract.commands import ANY, Attach, Call, Command, Output
from crystalcode.engine.store import media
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


COMMANDS = (
    Command(("attach", "image"), "<path>", "Attach an image to the next message", _attach, busy_forms=ANY),
)
