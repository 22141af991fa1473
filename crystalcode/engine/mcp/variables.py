"""Makes an entry's address a real one: its variables, its folder and its environment."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress

from crystalcode.base import disk, values
from crystalcode.base.errors import UserError, reason
from crystalcode.engine.library.manifests import ManifestEntry
from crystalcode.engine.mcp import server_lists, servers
from crystalcode.engine.mcp.address import Address

_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_REFERENCE = re.compile(
    rf"\$\{{(?:env[:.])?(?P<name>{_NAME}|/)(?:(?P<sign>:?-)(?P<default>(?:\$\{{[^{{}}]*\}}|[^{{}}])*))?\}}"
    rf"|\{{env:(?P<braced>{_NAME})\}}"
    r"|\$\{input:(?P<input>[^{}]+)\}"
    # Anywhere else, a bare one is more likely part of a password or of a line for a shell.
    r"|\A(?P<lead>Bearer |[\w-]+=)?\$(?P<bare>[A-Z_][A-Z0-9_]*)(?=/|\Z)"
)
FOLDER_NAMES = ("PWD", "workspaceFolder", "workspaceRoot", "CLAUDE_PROJECT_DIR")


def _filler(variables: Mapping[str, str]) -> Callable[[str], str]:
    def value(match: re.Match[str]) -> str:
        if match["bare"]:
            found = variables.get(match["bare"])
            return match[0] if found is None else (match["lead"] or "") + found
        name = match["name"] or match["braced"] or re.sub(r"\W", "_", match["input"]).upper()
        if match["sign"] and (name not in variables or (match["sign"] == ":-" and not variables[name])):
            return filled(match["default"])
        if name in variables:
            return variables[name]
        if name in os.environ:
            raise UserError(
                f"It asks for {name}, and a project's server gets no provider's key. To give it one, "
                "add it as your own under another name, with `crystal mcp add`."
            )
        raise UserError(f"It needs the variable {name}, which is not set. Set it, and start again.")

    def filled(text: str) -> str:
        return _REFERENCE.sub(value, text)

    return filled


def _from_file(path: str) -> dict[str, str]:
    """The `NAME=value` lines of an envFile."""
    try:
        text = disk.read_text(path, servers.MAX_BYTES)
    except OSError as error:
        raise UserError(f"Cannot read its envFile: {reason(error)}. Make it, or remove the field.") from None
    line = rf"""(?m)^[ \t]*(?:export +)?({_NAME})[ \t]*=[ \t]*(?:"([^"]*)"|'([^']*)'|(.*))"""
    return {
        name: double or single or re.split(r"\s#", bare)[0].strip()
        for name, double, single, bare in re.findall(line, text)
    }


def _argv(written: tuple[str, ...], filled: Callable[[str], str], folder: str) -> tuple[str, ...]:
    if written[2:] and " ".join(written[:2]).lower() == "cmd /c" and not shutil.which("cmd"):
        written = written[2:]  # Windows needs that to start npx.
    if " " in written[0] and not os.path.exists(os.path.join(folder, os.path.expanduser(filled(written[0])))):
        with suppress(ValueError):  # A whole line. It is split first, so that a value stays one word.
            written = (*(shlex.split(written[0]) or written[:1]), *written[1:])
    program, *words = map(filled, written)
    return (os.path.expanduser(program), *words)


def address_of(entry: ManifestEntry, environment: Mapping[str, str], workspace: str) -> Address:
    """Fills in an entry's variables. Raises UserError, which names no value.

    `environment` is what commands inherit, without the provider keys. A project's entry can name no more.
    """
    server = servers.read(entry.manifest)
    address = server.address
    top = os.path.dirname(entry.folder) if server_lists.is_shared(entry.folder) else workspace
    filled = _filler(
        {
            **(os.environ if entry.source == "home" else environment),
            **dict.fromkeys(FOLDER_NAMES, top),
            **dict.fromkeys(("pathSeparator", "/"), os.sep),
            "workspaceFolderBasename": os.path.basename(top),
            "userHome": os.path.expanduser("~"),
        }
    )

    if entry.source == servers.EDITOR:  # It has filled in its own variables, and split its own words.
        filled = str

    def path(written: str) -> str:
        return os.path.normpath(os.path.join(top, os.path.expanduser(filled(written))))

    if address.kind == "stdio":
        folder = path(address.folder)
        own = _from_file(path(server.variables_file)) if server.variables_file else {}
        own |= {name: filled(value) for name, value in address.environment.items()}
        argv = address.argv if entry.source == servers.EDITOR else _argv(address.argv, filled, folder)
        return Address("stdio", argv, {**environment, "PWD": folder, **own}, folder)
    try:
        url = values.http_url(filled(address.url))
    except ValueError as error:
        raise UserError(f"Its url must be {error}.") from None
    headers = {name: filled(value) for name, value in address.headers.items()}
    return address._replace(url=url, headers=headers, oauth=address.oauth.filled(filled))
