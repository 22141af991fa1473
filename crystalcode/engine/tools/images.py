"""`view_image` and `describe_image`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from crystalcode.base import disk
from crystalcode.base.errors import ToolError, UserError, reason
from crystalcode.conversation import Json, Message, ToolSpec, unmarked
from crystalcode.engine.agent import prompt
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.models import auxiliary, retry
from crystalcode.engine.store import media
from crystalcode.engine.tool import STRING, Tool, ToolContext, path_of, reads_path, schema
from crystalcode.providers.errors import ProviderError
from crystalcode.providers.target import Target

if TYPE_CHECKING:
    from crystalcode.engine.agent.session import Session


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


def _describe(context: ToolContext, arguments: Json) -> str:
    session = context.session
    question = unmarked(arguments.get("question") or "Describe this image.")
    try:
        describer = auxiliary.configured(session, Settings.describer, "imageModel") or auxiliary.own(session)
        marker = attach(session, arguments["path"], describer.target)
        message = Message("user", f"{prompt.render(session, 'image.user', {'question': question})}\n{marker}")
        reply = retry.retried(
            lambda: auxiliary.ask(
                session, describer, "image", prompt.render(session, "image.system"), [message], context.cancel
            ),
            session.settings,
            Settings.retry,
            context.cancel,
        )
    except (ProviderError, UserError) as error:
        raise ToolError(f"The image could not be described. {getattr(error, 'message', error)}") from None
    return auxiliary.text_of(reply) or "The image model said nothing."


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
