"""Where API keys and secret headers come from, and which variables and files hold them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from crystalcode.base import disk, values
from crystalcode.base.disk import PRIVATE
from crystalcode.base.errors import UserError, reason
from crystalcode.engine.config.endpoints import Endpoint
from crystalcode.engine.config.home import Home

FALLBACK_VARIABLE = "CRYSTAL_API_KEY"
SIGN_INS = "mcp-sign-ins"  # The folder of the tokens for MCP servers.
MAX_KEY_FILE_BYTES = 64 * 1024
_REFERENCE = r"(?i)\{(env|file):([^{}]+)\}"
_KEY_HEADERS = ("authorization", "api-key", "x-api-key", "x-goog-api-key")
_SECRET_HEADER = "auth|key|token|secret|cookie"


class MissingKey(UserError):
    def __init__(self, home: Home, endpoint: Endpoint) -> None:
        general = f" or {FALLBACK_VARIABLE}" if endpoint.takes_general_key else ""
        super().__init__(
            f"There is no API key for {endpoint.provider}. Do one of these:\n"
            f"  set {endpoint.key_variable or variable(endpoint.provider)}{general}\n"
            f"  start `crystal` on a terminal, which saves a key in {home.path('credentials.json')}\n"
            "  choose another provider with --provider and --model, or a server with --base-url\n"
            "  see it work without a model: crystal demo"
        )
        self.endpoint = endpoint


def variable(provider: str) -> str:
    return f"{provider.upper().replace('-', '_')}_API_KEY"


def _referenced(home: Home, endpoint: Endpoint, reference: re.Match[str]) -> tuple[str, str]:
    """The variable or the file, and what it holds."""
    name = reference[2].strip()
    if reference[1].lower() == "env":
        return name, os.environ.get(name, "")
    path = home.path(os.path.expanduser(name))
    try:
        return path, disk.read_text(path, MAX_KEY_FILE_BYTES)
    except OSError as error:
        raise UserError(f"Cannot read the key of {endpoint.provider} from {path}: {reason(error)}.") from None


def _own_keys(home: Home, endpoint: Endpoint) -> Iterator[tuple[str, str]]:
    for name in (endpoint.key_variable, variable(endpoint.provider)):
        yield name, os.environ.get(name, "")
    if reference := endpoint.key.startswith("{") and re.fullmatch(_REFERENCE, endpoint.key):
        yield _referenced(home, endpoint, reference)
    else:
        yield f"the apiKey of {endpoint.provider}", endpoint.key
    stored = home.load("credentials.json")[endpoint.provider]
    yield stored.source.path, stored["apiKey"].get(values.text, "")
    yield endpoint.spare_key_variable, os.environ.get(endpoint.spare_key_variable, "")


def _candidates(home: Home, endpoint: Endpoint) -> Iterator[tuple[str, str]]:
    """Each source's name and value, in order of precedence."""
    if not endpoint.ad_hoc:
        yield from _own_keys(home, endpoint)
    if endpoint.takes_general_key and (
        endpoint.ad_hoc or (endpoint.requires_key and not _has_key_header(endpoint))
    ):
        yield FALLBACK_VARIABLE, os.environ.get(FALLBACK_VARIABLE, "")


def headers(home: Home, endpoint: Endpoint) -> dict[str, str | None]:
    """The endpoint's own, with their references filled in. An address that a flag gave gets none."""

    def filled(header: str, reference: re.Match[str]) -> str:
        place, value = _referenced(home, endpoint, reference)
        if not value.strip():
            raise UserError(
                f"The header {header} of {endpoint.provider} needs {place}, which is empty or not set. "
                "Give it a value, or remove the header from httpHeaders."
            )
        return checked(value.strip(), place)

    return {
        header: written
        and checked(re.sub(_REFERENCE, partial(filled, header), written), f"the header {header}")
        for header, written in ({} if endpoint.ad_hoc else endpoint.headers).items()
    }


def checked(key: str, place: str) -> str:
    if not (key.isascii() and key.isprintable()):
        raise UserError(f"The key in {place} holds a line break or a character outside ASCII. Copy it again.")
    return key


def find(home: Home, endpoint: Endpoint) -> str:
    """The endpoint's key, which is empty if it needs none and has none."""
    for place, key in _candidates(home, endpoint):
        if key.strip():
            return checked(key.strip(), place)
    if endpoint.requires_key and not _has_key_header(endpoint):
        raise MissingKey(home, endpoint)
    return ""


def source(home: Home, endpoint: Endpoint) -> str | None:
    """Where the endpoint's key is, if it has one."""
    try:
        return next((name for name, key in _candidates(home, endpoint) if key.strip()), None)
    except UserError:
        return None


def has_own_key(home: Home, endpoint: Endpoint) -> bool:
    """Whether it has a key other than CRYSTAL_API_KEY, which could be any provider's."""
    return source(home, endpoint._replace(takes_general_key=False)) is not None or _has_key_header(endpoint)


def _has_key_header(endpoint: Endpoint) -> bool:
    return any(map(endpoint.headers.get, _KEY_HEADERS))


def save(home: Home, provider: str, key: str) -> None:
    home.update("credentials.json", lambda _: {(provider, "apiKey"): key}, PRIVATE)


def _named(endpoints: Iterable[Endpoint], kind: str) -> list[str]:
    """What each `{env:...}` or `{file:...}` in their keys and headers names."""
    written = (text for endpoint in endpoints for text in (endpoint.key, *endpoint.headers.values()))
    references = (pair for text in written if text and "{" in text for pair in re.findall(_REFERENCE, text))
    return [name.strip() for found, name in references if found.lower() == kind]


def key_variables(endpoints: Sequence[Endpoint]) -> set[str]:
    names = {FALLBACK_VARIABLE, *_named(endpoints, "env")}
    for endpoint in endpoints:
        names |= {variable(endpoint.provider), endpoint.key_variable, endpoint.spare_key_variable}
    return names


def key_files(home: Home, endpoints: Iterable[Endpoint]) -> list[str]:
    names = ("credentials.json", SIGN_INS, *_named(endpoints, "file"))
    return [home.path(os.path.expanduser(name)) for name in names]


def sign_in_stamps(home: Home) -> list[tuple[str, int, int]]:
    """The file of each sign-in, with what changes when it does."""
    stamps = []
    with suppress(OSError), os.scandir(home.path(SIGN_INS)) as entries:
        for entry in entries:
            with suppress(OSError):
                if entry.name.endswith(".json"):
                    stamps.append((entry.path, entry.stat().st_ino, entry.stat().st_mtime_ns))
    return stamps


def sign_in_secrets(home: Home) -> Iterator[tuple[str, str]]:
    for path, *_ in sign_in_stamps(home):
        with suppress(UserError):
            saved = home.load(path)
            for field in ("accessToken", "refreshToken", "clientSecret"):
                yield "mcp-token", saved[field].get(values.text, "")


def every_key(home: Home, endpoints: Sequence[Endpoint]) -> Iterator[tuple[str, str]]:
    """A name and the value of each key that can be found, whether or not it is in use."""
    yield from ((name, os.environ.get(name, "")) for name in sorted(key_variables(endpoints)))
    for endpoint in endpoints:
        secret_headers = (
            value for name, value in endpoint.headers.items() if re.search(_SECRET_HEADER, name)
        )
        for written in filter(None, (endpoint.key, *secret_headers)):
            if not re.search(_REFERENCE, written):
                yield "api-key", written.rpartition(" ")[2]  # Without a scheme such as Bearer.
    for name in _named(endpoints, "file"):
        with suppress(OSError):
            yield "api-key", disk.read_text(home.path(os.path.expanduser(name)), MAX_KEY_FILE_BYTES)
    yield from sign_in_secrets(home)
    with suppress(UserError):
        for _, entry in home.load("credentials.json").members():
            yield "api-key", entry["apiKey"].get(values.text, "")
