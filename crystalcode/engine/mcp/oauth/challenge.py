"""What a server demands when it refuses a request for want of a sign-in."""

from __future__ import annotations

import re

from crystalcode.base.record import Record
from crystalcode.engine.mcp.messages import Refusal

_PART = r'([^\s,="]+)(?:\s*=\s*(?:"((?:\\.|[^"\\])*)"|([^\s,]*)))?'


class Challenge(Record):
    metadata_url: str = ""
    scopes: tuple[str, ...] = ()
    wants_scope: bool = False  # The token is good, but does not reach far enough.


class SignInNeeded(Refusal):
    """Signing in would help, and the text names the command for it."""


def scopes_in(text: str) -> tuple[str, ...]:
    """The words that OAuth allows as scopes, each once. They are all printable ASCII."""
    return tuple(dict.fromkeys(word for word in text.split() if re.fullmatch(r"[!#-\[\]-~]+", word)))


def parse(header: str) -> Challenge | None:
    """The Bearer challenge of a WWW-Authenticate header, which may hold those of other schemes too."""
    schemes: dict[str, dict[str, str]] = {}
    current: dict[str, str] = {}
    for part in re.finditer(_PART, header):
        name, in_quotes, bare = part.groups()
        if in_quotes is None and bare is None:
            current = schemes.setdefault(name.lower(), {})
        else:
            current.setdefault(name.lower(), bare or re.sub(r"\\(.)", r"\1", in_quotes or ""))
    if (found := schemes.get("bearer")) is None:
        return None
    return Challenge(
        found.get("resource_metadata", ""),
        scopes_in(found.get("scope", "")),
        found.get("error") == "insufficient_scope",
    )
