"""`view_image` and `describe_image`."""

from __future__ import annotations

from crystalcode.base import disk
from crystalcode.base.errors import ToolError, UserError, reason
from crystalcode.conversation import Json, ToolSpec, unmarked
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.models import auxiliary
from crystalcode.engine.store import media
from crystalcode.engine.tool import STRING, AgentView, Tool, ToolContext, path_of, reads_path, schema
from crystalcode.providers.errors import ProviderError
from crystalcode.providers.target import Target


def attach(agent: AgentView, given: str, viewer: Target | None = None) -> str:
    """The marker for an image file, which the session's model will see unless `viewer`. Raises ToolError."""
    try:
        image = media.checked(
            disk.read_bytes(agent.fence.resolve(given), media.MAX_IMAGE_BYTES), viewer or agent.model.target
        )
    except OSError as error:
        raise ToolError(f"Cannot read {given}: {reason(error)}.") from None
    except ValueError as error:
        raise ToolError(f"{given} {error}.") from None
    return agent.thread.attach(image)


def _describe(context: ToolContext, arguments: Json) -> str:
    agent, model = context.agent, context.agent.model
    question = unmarked(arguments.get("question") or "Describe this image.")
    try:
        describer = auxiliary.configured(model, Settings.describer, "imageModel") or auxiliary.own(model)
        marker = attach(agent, arguments["path"], describer.target)
        system, asked = agent.render("image.system"), agent.render("image.user", {"question": question})
        reply = auxiliary.ask_with_retries(
            model, describer, "image", system, f"{asked}\n{marker}", context.cancel
        )
    except (ProviderError, UserError) as error:
        raise ToolError(f"The image could not be described. {getattr(error, 'message', error)}") from None
    return auxiliary.text_of(reply) or "The image model said nothing."


TOOLS = (
    Tool(
        ToolSpec("view_image", "Look at a PNG, JPEG, GIF or WebP file.", schema({"path": STRING})),
        path_of,
        reads_path,
        lambda context, arguments: attach(context.agent, arguments["path"]),
        offered=lambda agent: agent.model.selection.model.images,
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
        offered=lambda agent: bool(agent.settings[Settings.describer.model]),
    ),
)
