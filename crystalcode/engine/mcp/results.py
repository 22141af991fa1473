"""What a server returns, as the text and images that the model gets."""

from __future__ import annotations

import base64
from typing import Any

from crystalcode.conversation import Image, Json
from crystalcode.engine import outside_tools
from crystalcode.engine.store import media
from crystalcode.engine.tool import ToolContext
from crystalcode.providers import wire


def _parts(content: Any) -> list[Json]:
    """An embedded resource counts as the part that holds it."""
    parts = [part for part in (content if isinstance(content, list) else [content]) if isinstance(part, dict)]
    return [part | part["resource"] if isinstance(part.get("resource"), dict) else part for part in parts]


def _text(part: Json) -> str:
    if isinstance(part.get("text"), str):
        return str(part["text"])
    facts = ", ".join(str(part[field])[:300] for field in ("uri", "mimeType") if part.get(field))
    return f"[{str(part.get('type', 'binary resource'))[:40]}{': ' if facts else ''}{facts}]"


def text_of(content: Any) -> str:
    """Content as text. Anything but text is only named."""
    return "\n".join(filter(None, map(_text, _parts(content))))


def _encoded_image(part: Json) -> str:
    data = part.get("data") or part.get("blob")
    is_image = part.get("type") == "image" or str(part.get("mimeType")).lower().startswith("image/")
    return data if is_image and isinstance(data, str) else ""


def _image(context: ToolContext, encoded: str, shown: int) -> Image:
    """Raises ValueError with why the model does not get it."""
    model = context.agent.model
    if not model.selection.model.images:
        raise ValueError(f"{model.selection.name} takes no images")
    if shown >= outside_tools.MAX_IMAGES:
        raise ValueError(f"a result may have {outside_tools.MAX_IMAGES} images")
    try:
        data = base64.b64decode(encoded.rpartition(",")[2] + "==")  # Some send a data: URL, or no padding.
    except ValueError:
        raise ValueError("it is not valid base64") from None
    try:
        return media.checked(data, model.target)
    except ValueError as error:
        raise ValueError(f"it {error}") from None


def _value(text: str) -> Any:
    try:
        return wire.arguments_value(text)
    except ValueError:
        return text


def _repeats(structured: Any, content: Any, text: str) -> bool:
    """Servers are told to give both forms, and their libraries wrap what is no object in one member."""
    texts = [part["text"] for part in _parts(content) if isinstance(part.get("text"), str)]
    parsed = [_value(each) for each in texts]
    forms = [content, text, texts, parsed, *texts, *parsed]
    is_wrapper = isinstance(structured, dict) and len(structured) == 1
    if structured in forms or (is_wrapper and next(iter(structured.values())) in forms):
        return True
    return "".join(wire.dumps(structured).decode().split()) in "".join(text.split())


def _structured(result: Json) -> str:
    """The structured result as JSON, if it adds to the content."""
    structured, content = result.get("structuredContent"), result.get("content")
    if structured is None or (
        content and (not structured or _repeats(structured, content, text_of(content)))
    ):
        return ""
    text = wire.dumps(structured).decode()
    for encoded in filter(None, map(_encoded_image, _parts(content))):
        text = text.replace(f'"{encoded}"', '"(the image)"')
    return text


def failure(result: Json) -> str:
    return "\n".join(filter(None, (text_of(result.get("content")), _structured(result))))


def shown(context: ToolContext, result: Json) -> str:
    """An image that cannot be shown becomes a line that says why: the call itself has done its work."""
    lines, images = [], list[Image]()
    for part in _parts(result.get("content")):
        try:
            if encoded := _encoded_image(part):
                images.append(_image(context, encoded, len(images)))
            if not encoded or "uri" in part:
                lines.append(_text(part))
        except ValueError as error:
            lines.append(f"{_text(part)} Not shown: {error}.")
    return outside_tools.with_images(context, "\n".join(filter(None, (*lines, _structured(result)))), images)
