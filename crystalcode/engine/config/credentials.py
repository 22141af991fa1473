"""Where API keys come from, and which variables hold them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator

from crystalcode.engine import disk
from crystalcode.engine.config import values
from crystalcode.engine.config.endpoints import Endpoint
from crystalcode.engine.config.home import PRIVATE, Home
from crystalcode.engine.errors import UserError, reason

FALLBACK_VARIABLE = "CRYSTAL_API_KEY"
MAX_KEY_FILE_BYTES = 64 * 1024


class MissingKey(UserError):
    def __init__(self, home: Home, endpoint: Endpoint) -> None:
        super().__init__(
            f"There is no API key for {endpoint.provider}. Do one of these:\n"
            f"  set {endpoint.key_variable or variable(endpoint.provider)} or {FALLBACK_VARIABLE}\n"
            f"  start `crystal` on a terminal, which saves a key in {home.path('credentials.json')}\n"
            "  choose another provider with --provider and --model, or a server with --base-url\n"
            "  see it work without a model: crystal demo"
        )
        self.endpoint = endpoint


def variable(provider: str) -> str:
    return f"{provider.upper().replace('-', '_')}_API_KEY"


def _reference(key: str, kind: str) -> str:
    """What `{kind:...}` holds; empty for any other key."""
    opening = "{" + kind + ":"
    return key[len(opening) : -1].strip() if key.lower().startswith(opening) and key.endswith("}") else ""


def _candidates(home: Home, endpoint: Endpoint) -> Iterator[tuple[str, str]]:
    """Each source's name and value, in order of precedence."""
    names = [] if endpoint.ad_hoc else [endpoint.key_variable, variable(endpoint.provider)]
    if endpoint.requires_key or endpoint.ad_hoc:
        names.append(FALLBACK_VARIABLE)
    yield from ((name, os.environ.get(name, "")) for name in names)
    if endpoint.ad_hoc:
        return
    if name := _reference(endpoint.key, "env"):
        yield name, os.environ.get(name, "")
    elif name := _reference(endpoint.key, "file"):
        path = home.path(os.path.expanduser(name))
        try:
            yield path, disk.read_text(path, MAX_KEY_FILE_BYTES)
        except OSError as error:
            raise UserError(
                f"Cannot read the key of {endpoint.provider} from {path}: {reason(error)}."
            ) from None
    else:
        yield f"the apiKey of {endpoint.provider}", endpoint.key
    stored = home.load("credentials.json")[endpoint.provider]
    yield stored.source.path, stored["apiKey"].get(values.text, "")


def checked(key: str, place: str) -> str:
    if not (key.isascii() and key.isprintable()):
        raise UserError(f"The key in {place} holds a line break or a character outside ASCII. Copy it again.")
    return key


def find(home: Home, endpoint: Endpoint) -> str:
    """Empty for an endpoint that needs no key and has none."""
    for place, key in _candidates(home, endpoint):
        if key.strip():
            return checked(key.strip(), place)
    if endpoint.requires_key:
        raise MissingKey(home, endpoint)
    return ""


def source(home: Home, endpoint: Endpoint) -> str | None:
    """Where the endpoint's key is, if it has one."""
    try:
        return next((name for name, key in _candidates(home, endpoint) if key.strip()), None)
    except UserError:
        return None


def save(home: Home, provider: str, key: str) -> None:
    home.update("credentials.json", lambda _: {(provider, "apiKey"): key}, PRIVATE)


def key_variables(endpoints: Iterable[Endpoint]) -> set[str]:
    names = {FALLBACK_VARIABLE}
    for endpoint in endpoints:
        names |= {variable(endpoint.provider), endpoint.key_variable, _reference(endpoint.key, "env")}
    return names


def key_files(home: Home, endpoints: Iterable[Endpoint]) -> list[str]:
    names = ["credentials.json", *(_reference(endpoint.key, "file") for endpoint in endpoints)]
    return [home.path(os.path.expanduser(name)) for name in names if name]
