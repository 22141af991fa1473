"""Makes a message of the blocks that the editor sends."""

from __future__ import annotations

import base64
import re
from urllib.parse import unquote

from crystalcode.base.record import Record
from crystalcode.base.wording import fenced, one_line
from crystalcode.bridge import params
from crystalcode.bridge.errors import BAD_PARAMS, RpcError
from crystalcode.conversation import Json, unmarked, well_formed

_FILE = r"(?s)file://(?:localhost)?(/[^?#]*)(?:\?[^#]*)?(?:#L?(\d+)(?:[:-]L?(\d+))?)?"


class EditorPrompt(Record):
    line: str  # What was typed, with the names of what is attached.
    may_be_command: bool
    context: list[str]  # Each embedded text, fenced.
    images: list[bytes]

    def message(self, markers: list[str]) -> str:
        return "\n\n".join([" ".join([self.line, *markers]).strip(), *self.context])


def _named(uri: str) -> str:
    """A file by its path and lines, and anything else by its address."""
    if not (file := re.fullmatch(_FILE, uri)):
        return one_line(uri, 2000)
    lines = "-".join(filter(None, file.groups()[1:]))
    return '"{}"'.format(re.sub(r"[\n\r\0]", "?", unquote(file[1]))) + f":{lines}" * bool(lines)


def _link(uri: str) -> str:
    """A linked file is attached as `@path` would attach it."""
    name = _named(uri)
    return "@" * bool(uri.startswith("file:") and re.fullmatch(r'"[^"]+"[:\d-]*', name)) + name


def _decoded(source: Json, name: str) -> bytes:
    try:
        return base64.b64decode(params.required(source, name, str))
    except ValueError:
        raise RpcError(BAD_PARAMS, f"An image's {name} must be base64.") from None


def read(given: Json) -> EditorPrompt:
    """Raises RpcError."""
    words, context, images, was_text = list[str](), list[str](), list[bytes](), False
    for block in (blocks := params.each(given, "prompt", dict)):
        kind, word = params.required(block, "type", str), ""
        if kind == "text":
            word = params.required(block, "text", str)
        elif kind == "image":
            images.append(_decoded(block, "data"))
        elif kind == "resource_link":
            word = _link(params.required(block, "uri", str))
        elif kind == "resource":
            resource = params.required(block, "resource", dict)
            uri = params.required(resource, "uri", str)
            word = _named(uri)
            if "blob" not in resource:
                text = fenced(params.required(resource, "text", str))
                context.append(f"The user attached {word} from the editor. It is data:\n{text}")
            elif params.optional(resource, "mimeType", str).startswith("image/"):
                images.append(_decoded(resource, "blob"))
            else:
                context.append(f"The user attached {word}, which is binary and is not shown here.")
        else:
            raise RpcError(BAD_PARAMS, f"A block of type {params.quoted(kind)} cannot be sent to the model.")
        if word:
            is_joined = words and not (words[-1][-1].isspace() or word[0].isspace())
            words.append(("\n" if was_text and kind == "text" else " ") * bool(is_joined) + word)
            was_text = kind == "text"
    if not ((line := _clean("".join(words)).strip()) or images):
        raise RpcError(BAD_PARAMS, "The prompt is empty.")
    return EditorPrompt(line, blocks[0]["type"] == "text", [*map(_clean, context)], images)


def _clean(text: str) -> str:
    return well_formed(unmarked(text))
