"""Finds who signs users in for a server: its resource metadata, then that issuer's own metadata."""

from __future__ import annotations

from collections.abc import Iterable
from urllib.parse import urlsplit

from crystalcode.base.record import Record
from crystalcode.conversation import Cancel, Json
from crystalcode.engine.mcp.address import McpError
from crystalcode.engine.mcp.oauth import guard
from crystalcode.engine.mcp.oauth.challenge import Challenge, scopes_in
from crystalcode.engine.mcp.oauth.guard import Guard, shown, text_in, texts_in
from crystalcode.engine.mcp.oauth.store import resource_of

_REPORT = "Report it to the server's author."
_OLD_ENDPOINTS = {"authorization": "authorize", "token": "token", "registration": "register"}


class AuthServer(Record):
    """Who signs users in for a resource."""

    resource: str
    scopes: tuple[str, ...]  # All that the server knows.
    issuer: str
    metadata: Json

    def endpoint(self, kind: str) -> str:
        return text_in(self.metadata, f"{kind}_endpoint")


def _first(limits: Guard, urls: Iterable[str], field: str, cancel: Cancel) -> Json:
    """The first of these documents that has the field, or an empty one."""
    for url in dict.fromkeys(urls):
        answer = limits.get(url, cancel)
        if answer.is_success and field in answer.fields:
            return answer.fields
        if answer.status >= 500 or answer.status == 429:  # The document may be there, so no guess is made.
            raise McpError(f"{shown(url)} answered HTTP {answer.status}. Try again later.")
    return {}


def _split(url: str) -> tuple[str, str]:
    return guard.parse(url).origin, urlsplit(url).path.rstrip("/")


def _of_issuer(limits: Guard, issuer: str, cancel: Cancel) -> Json:
    origin, path = _split(issuer)
    urls = (
        f"{origin}/.well-known/oauth-authorization-server{path}",
        f"{origin}/.well-known/openid-configuration{path}",
        f"{origin}{path}/.well-known/openid-configuration",
    )
    return _first(limits, urls, "token_endpoint", cancel)


def covers(resource: str, server: str) -> bool:
    """Whether a resource is the server's address, or a folder above it."""
    try:
        return f"{resource_of(server)}/".startswith(f"{resource_of(resource)}/") and bool(_split(resource))
    except (ValueError, McpError):
        return False


def discover(
    limits: Guard, server: str, challenge: Challenge | None, chosen_metadata: str, cancel: Cancel
) -> AuthServer | None:
    """Finds a server's issuer. Gives None if it neither demands a sign-in nor describes one."""
    origin, path = _split(server)
    usual = f"{origin}/.well-known/oauth-protected-resource"
    named = [challenge.metadata_url] if challenge and challenge.metadata_url else []
    described = _first(limits, [*named, usual + path, usual], "resource", cancel)
    resource = text_in(described, "resource") if described else server
    if not covers(resource, server):
        raise McpError(f'The server asks for a sign-in to another resource, "{shown(resource)}". {_REPORT}')
    if chosen_metadata:
        metadata = _first(limits, [chosen_metadata], "token_endpoint", cancel)
        if not (issuer := text_in(metadata, "issuer")):
            raise McpError("oauth.authServerMetadataUrl leads to no issuer's metadata. Correct it.")
    elif issuers := texts_in(described, "authorization_servers"):
        issuer, metadata = _named_issuer(limits, issuers[0], cancel)
    elif challenge:
        issuer, metadata = _own_issuer(limits, origin, cancel)
    else:
        return None
    scopes = scopes_in(" ".join(texts_in(described, "scopes_supported")))
    authority = AuthServer(resource, scopes, issuer, metadata)
    if "S256" not in texts_in(metadata, "code_challenge_methods_supported"):
        raise McpError(f"{shown(issuer)} does not offer PKCE with S256, so a sign-in is not safe. {_REPORT}")
    for kind in ("authorization", "token"):  # Before the user is sent anywhere.
        url = guard.parse(authority.endpoint(kind))
        limits.check(url, guard.looked_up(url))
    return authority


def _named_issuer(limits: Guard, named: str, cancel: Cancel) -> tuple[str, Json]:
    if not (metadata := _of_issuer(limits, named, cancel)):
        raise McpError(
            f"{shown(named)} has no metadata in the usual places. "
            "Give its address as oauth.authServerMetadataUrl in the server's entry."
        )
    issuer = text_in(metadata, "issuer")
    # URL libraries add a slash to a bare host, and both spellings lead to this one document.
    if issuer != named and (_split(named)[1] or issuer.removesuffix("/") != named.removesuffix("/")):
        raise McpError(
            f'The metadata of {shown(named)} is that of another issuer, "{shown(issuer)}". {_REPORT}'
        )
    return issuer, metadata


def _own_issuer(limits: Guard, origin: str, cancel: Cancel) -> tuple[str, Json]:
    """A server of the revision 2025-03-26 is its own issuer, and may have no metadata at all."""
    metadata = _of_issuer(limits, origin, cancel) or {
        "code_challenge_methods_supported": ["S256"],
        **{f"{kind}_endpoint": f"{origin}/{name}" for kind, name in _OLD_ENDPOINTS.items()},
    }
    claimed = text_in(metadata, "issuer")
    return (claimed if f"{claimed}/".startswith(f"{origin}/") else origin), metadata
