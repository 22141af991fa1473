"""One call of an exec tool. The model's arguments reach the program as arguments, never through a shell."""

from __future__ import annotations

import base64
import codecs
import errno
import json
import os
from contextlib import suppress
from typing import Any

from crystalcode.base import disk, threads
from crystalcode.base.errors import ToolError, reason
from crystalcode.conversation import Image, Json
from crystalcode.engine import outside_tools
from crystalcode.engine.extensions import discovery
from crystalcode.engine.extensions.tool_sets.set_manifest import Program
from crystalcode.engine.library.manifests import ManifestEntry
from crystalcode.engine.shell.runner import program_on_path
from crystalcode.engine.store import media
from crystalcode.engine.tool import MAX_WHOLE_CHARACTERS, ToolContext
from crystalcode.engine.workspace.fence import inside
from crystalcode.providers import wire

MAX_CONTENT_BYTES = 256 * 1024 * 1024
_TEXT_BYTES = 4 * (MAX_WHOLE_CHARACTERS + 1)  # Overfills a result, however wide its characters.
_REMARK_CHARACTERS = 100
_LINGER_SECONDS = 0.2


class _Head:
    """The start of any amount of output."""

    def __init__(self, max_bytes: int) -> None:
        self.data = bytearray()
        self.total_bytes = 0
        self._max_bytes = max_bytes

    def add(self, chunk: bytes) -> None:
        self.total_bytes += len(chunk)
        self.data += chunk[: self._max_bytes - len(self.data)]

    def text(self) -> str:
        return self.data[:_TEXT_BYTES].decode("utf-8", "replace")


def _located(folder: str, name: str) -> str:
    """Finds a set's program. Where none can be run it gives the set's own file, whose start says why."""
    if "/" in name:
        return os.path.join(folder, name.removeprefix("./"))
    return program_on_path(name, folder) or os.path.join(folder, name)


def _not_started(
    context: ToolContext, entry: ManifestEntry, name: str, path: str, error: OSError
) -> ToolError:
    if error.errno == errno.E2BIG:
        return ToolError("Nothing ran: the arguments are too long for a command line. Send less.")
    problem = f"Cannot start {path}: {reason(error)}."
    if not os.path.exists(path):
        problem = problem if "/" in name else f"There is no {name} in {entry.folder} or on PATH."
    elif error.errno == errno.EACCES:
        problem += " It needs chmod +x."
    elif error.errno in (errno.ENOENT, errno.ENOEXEC):
        problem = f"Cannot start {path}. It needs a #! line that names an installed program and ends in LF."
    context.agent.note(f"Tool set '{entry.name}': {problem}")
    return ToolError(f"{problem} Tell the user.")


def _words(name: str, value: Any) -> list[str]:
    if isinstance(value, bool | int | float):
        return [json.dumps(value)]
    words = value if isinstance(value, list) else [value]
    if not all(isinstance(word, str) and "\0" not in word for word in words):
        raise ToolError(f"Nothing ran: {name} must be a string, a number, a boolean or an array of strings.")
    return words


def _feed(pipe: int, data: bytes) -> None:
    with suppress(OSError), open(pipe, "wb") as file:  # It need not read them.
        file.write(data)


def _drain(pipe: int, head: _Head) -> None:
    with open(pipe, "rb", buffering=0) as file:
        while chunk := file.read(1 << 16):
            head.add(chunk)


def _environment(context: ToolContext, entry: ManifestEntry) -> dict[str, str]:
    agent, workspace = context.agent, context.fence.workspace
    folders = discovery.data_folders(discovery.TOOL_SETS, agent.settings.home, workspace, entry.name)
    for folder in folders:
        with suppress(OSError):  # Most tools keep no state.
            disk.make_folders(folder, workspace, 0o700)
    return {
        "CRYSTAL_WORKSPACE": workspace,
        "CRYSTAL_SESSION": agent.root.thread.log.id,
        "CRYSTAL_APPROVAL": agent.settings.approval,
        "CRYSTAL_TOOL_DATA": folders[0],
        "CRYSTAL_PROJECT_DATA": folders[1],
    }


def run(
    entry: ManifestEntry, program: Program, seconds: float | None, context: ToolContext, given: Json
) -> str:
    arguments = outside_tools.fenced(context, given, program.terms.paths)
    argv = [_located(entry.folder, program.command[0]), *program.command[1:]]
    for name, flag in program.flags:
        argv += [part for word in _words(name, arguments.get(name, [])) for part in (flag, word)]
    sent = wire.dumps(arguments) if program.sends_input else b""
    out, errors = _Head(MAX_CONTENT_BYTES if program.gives_content else _TEXT_BYTES), _Head(_TEXT_BYTES)
    (its_input, feeding), (draining, its_errors) = os.pipe(), os.pipe()
    drainer = threads.start(_drain, draining, errors)
    threads.start(_feed, feeding, sent)
    try:
        environment = _environment(context, entry)
        process = context.agent.shell.spawn(argv, context.fence.workspace, environment, its_input, its_errors)
    except OSError as error:
        raise _not_started(context, entry, program.command[0], argv[0], error) from None
    finally:
        os.close(its_input)
        os.close(its_errors)
    ending = process.run(out.add, seconds, context.cancel)
    drainer.join(_LINGER_SECONDS)  # A child of it may keep the pipe open.

    def shown(text: str) -> str:
        masked, printed_bytes = context.agent.masker.masked, out.total_bytes + errors.total_bytes
        return _fitted(
            masked(text), masked(errors.text()), MAX_WHOLE_CHARACTERS - 2 * _REMARK_CHARACTERS, printed_bytes
        )

    if ending != "exited":
        status = "Interrupted before it finished."
        if ending == "timed out":
            status, name = f"Killed after {seconds} seconds.", program.spec.name
            context.agent.note(f"Tool set '{entry.name}': {name} took more than {seconds} seconds.")
        raise ToolError(_joined(f"{status} Output so far:", shown(out.text())))
    said = _content(out, errors, bool(process.exit_code)) if program.gives_content else {"text": out.text()}
    text = said.get("text") or ""
    if process.exit_code:
        raise ToolError(_joined(shown(text), f"(exit {process.exit_code})"))
    images = [_image(context, each) for each in (said.get("images") or [])[: outside_tools.MAX_IMAGES + 1]]
    text = shown(text)
    return outside_tools.with_images(context, text, images) or outside_tools.NO_OUTPUT


def _fitted(text: str, errors: str, characters: int, printed_bytes: int) -> str:
    """Stderr keeps up to a quarter of the room, since it says why a tool failed."""
    if len(whole := _joined(text, errors)) <= characters:
        return whole
    room = characters - _REMARK_CHARACTERS
    errors = errors[: max(room // 4, room - len(text))]
    return _joined(
        text[: room - len(errors)], errors, f"[Cut: the tool printed {printed_bytes:,} bytes in all.]"
    )


def _joined(*parts: str) -> str:
    whole = ""
    for part in filter(None, parts):
        if whole and not whole.endswith("\n"):
            whole += "\n"
        whole += part
    return whole


def _content(out: _Head, errors: _Head, failed: bool) -> Json:
    is_whole = out.total_bytes == len(out.data)
    try:
        said = wire.loads(bytes(out.data).removeprefix(codecs.BOM_UTF8)) if is_whole else None
    except ValueError:
        said = None
    fields = {name.lower(): value for name, value in said.items()} if isinstance(said, dict) else None
    if (
        fields is not None
        and isinstance(fields.get("text") or "", str)
        and isinstance(fields.get("images") or [], list)
    ):
        return fields
    if failed:
        return {"text": out.text()}
    problem = (
        f"The tool must print one JSON object with text and images, under {MAX_CONTENT_BYTES >> 20} MiB."
    )
    raise ToolError(_joined(f"{problem} It printed: {out.text()[:500]}", errors.text()))


def _image(context: ToolContext, entry: Any) -> Image:
    fields = (
        {name.lower(): v for name, v in entry.items() if v is not None} if isinstance(entry, dict) else {}
    )
    kind, encoded, path = (fields.get(name) for name in ("mimetype", "base64", "path"))
    if not (isinstance(kind, str) and isinstance(encoded or path, str) and None in (encoded, path)):
        raise ToolError("Each image that the tool returns needs mimeType, and either base64 or path.")
    try:
        if encoded:
            return Image(kind, base64.b64decode("".join(encoded.split()), validate=True))
        if not inside(real := context.fence.resolve(str(path)), context.fence.workspace):
            raise ToolError(f"The tool's image {path} is outside the workspace.")
        return Image(kind, disk.read_bytes(real, media.MAX_IMAGE_BYTES))
    except OSError as error:
        raise ToolError(f"Cannot read the tool's image {path}: {reason(error)}.") from None
    except ValueError:
        raise ToolError("An image that the tool returned is not valid base64.") from None
