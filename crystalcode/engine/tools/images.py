"""`view_image` and `describe_image`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from crystalcode.conversation import Json, Message, ToolSpec, unmarked
from crystalcode.engine import disk, retry, side
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.errors import ToolError, UserError, reason
from crystalcode.engine.prompts import system
from crystalcode.engine.store import media
from crystalcode.engine.tools.tool import STRING, Context, Tool, path_of, reads_path, schema
from crystalcode.providers.errors import ProviderError
from crystalcode.providers.target import Target

if TYPE_CHECKING:
    from crystalcode.engine.session import Session


def attach(session: Session, given: str, viewer: Target | None = None) -> str:
    """The marker for an image file, which the session's model will see unless `viewer`. Raises ToolError."""
    try:
        image = media.checked(
            disk.read_bytes(session.fence.resolve(given), media.MAX_IMAGE_BYTES), viewer or session.target
        )
    except OSError as error:
        raise ToolError(f"Cannot read {given}: {reason(error)}.") from None
    except ValueError as error:
        raise ToolError(f"{given} {error}.") from None
    return media.attach(session.settings.home, session.state, image)


def _describe(context: Context, arguments: Json) -> str:
    session = context.session
    question = unmarked(arguments.get("question") or "Describe this image.")
    try:
        describer = side.configured(session, Settings.describer, "imageModel") or side.own(session)
        marker = attach(session, arguments["path"], describer.target)
        message = Message("user", f"{system.render(session, 'image.user', {'question': question})}\n{marker}")
        reply = retry.retried(
            lambda: side.ask(
                session, describer, "image", system.render(session, "image.system"), [message], context.cancel
            ),
            session.settings,
            Settings.retry,
            context.cancel,
        )
    except (ProviderError, UserError) as error:
        raise ToolError(f"The image could not be described. {getattr(error, 'message', error)}") from None
    return side.text_of(reply) or "The image model said nothing."


TOOLS = (
    Tool(
        ToolSpec("view_image", "Look at a PNG, JPEG, GIF or WebP file.", schema({"path": STRING})),
        path_of,
        reads_path,
        lambda context, arguments: attach(context.session, arguments["path"]),
        offered=lambda session: session.selection.model.images,
        shows_images=True,
    ),
    Tool(
        ToolSpec(
            "describe_image",
            "Have another model describe an image file, or answer a question about it.",
            schema({"path": STRING}, question=STRING),
        ),
        path_of,
        reads_path,
        _describe,
        offered=lambda session: bool(session.settings[Settings.describer.model]),
    ),
)
