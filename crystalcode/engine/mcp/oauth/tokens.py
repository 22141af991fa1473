"""What is asked of an issuer directly: a registration, tokens, and their revocation."""

from __future__ import annotations

import base64
import re
import time
from contextlib import suppress
from urllib.parse import quote, urlencode

from crystalcode.base import values
from crystalcode.conversation import Cancel, Json
from crystalcode.engine.mcp.address import McpError
from crystalcode.engine.mcp.oauth import guard
from crystalcode.engine.mcp.oauth.guard import Guard, JsonReply, shown, text_in, texts_in
from crystalcode.engine.mcp.oauth.store import SignIn
from crystalcode.providers import wire

_NONE, _BASIC, _POST = "none", "client_secret_basic", "client_secret_post"
_EARLY_SECONDS = 60  # A token is renewed this long before its end, or half way through a short life.
_FINAL_ERRORS = ("invalid_grant", "invalid_client", "unauthorized_client", "invalid_token")


class Lapsed(McpError):
    """The issuer will never accept that grant."""


def auth_method(metadata: Json, has_secret: bool) -> str:
    """How a client with or without a secret best identifies itself to this issuer."""
    if not has_secret:
        return _NONE
    offered = texts_in(metadata, "token_endpoint_auth_methods_supported")
    return next((method for method in (_BASIC, _POST, _NONE) if method in offered), _BASIC)


def complaint(fields: Json, *secrets: str) -> str:
    """An issuer's reason for refusing, without any secret that it repeats."""
    said = ": ".join(str(fields[name]) for name in ("error", "error_description") if fields.get(name))
    for secret in filter(None, secrets):
        said = said.replace(secret, "***")
    return shown(said).rstrip(".")


def registered(limits: Guard, sign_in: SignIn, metadata: Json, cancel: Cancel) -> SignIn:
    """Registers this program with the issuer, as a client without a secret if that is allowed."""
    offered = texts_in(metadata, "token_endpoint_auth_methods_supported")
    method = auth_method(metadata, bool(offered) and _NONE not in offered)
    client = {
        "client_name": "Crystal Code",
        "application_type": "native",
        "redirect_uris": [sign_in.redirect_uri],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": method,
    }
    endpoint = text_in(metadata, "registration_endpoint")
    answer = limits.post(endpoint, {"Content-Type": "application/json"}, wire.dumps(client), cancel)
    if not (answer.is_success and (client_id := text_in(answer.fields, "client_id"))):
        raise McpError(
            f"{shown(sign_in.issuer)} did not register Crystal Code "
            f"({complaint(answer.fields) or f'HTTP {answer.status}'}). Register a client there, to give as "
            "oauth.clientId in the server's entry, or put a token in the entry's `headers`."
        )
    secret = text_in(answer.fields, "client_secret")
    method = text_in(answer.fields, "token_endpoint_auth_method") or auth_method(metadata, bool(secret))
    return sign_in._replace(client_id=client_id, client_secret=secret, auth_method=method)


def _post(sign_in: SignIn, endpoint: str, form: dict[str, str], cancel: Cancel) -> JsonReply:
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    if sign_in.auth_method == _BASIC and sign_in.client_secret:
        pair = f"{quote(sign_in.client_id, safe='')}:{quote(sign_in.client_secret, safe='')}"
        headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
    else:
        form = form | {"client_id": sign_in.client_id}
        if sign_in.auth_method == _POST and sign_in.client_secret:
            form["client_secret"] = sign_in.client_secret
    limits = Guard(guard.parse(sign_in.resource), sign_in.nearness)
    return limits.post(endpoint, headers, urlencode(form).encode(), cancel)


def _granted(sign_in: SignIn, form: dict[str, str], cancel: Cancel) -> SignIn:
    answer = _post(sign_in, sign_in.token_endpoint, form | {"resource": sign_in.resource}, cancel)
    fields, issuer = answer.fields, shown(sign_in.issuer)
    if not (answer.is_success and "access_token" in fields):
        secrets = (sign_in.client_secret, sign_in.refresh_token, sign_in.access_token, form.get("code", ""))
        said = f"{issuer} gave no token ({complaint(fields, *secrets) or f'HTTP {answer.status}'})."
        is_passing = answer.status >= 500 or answer.status in (408, 429)
        if not is_passing and (fields.get("error") in _FINAL_ERRORS or answer.status in (400, 401)):
            raise Lapsed(f"{said} Check the entry's `oauth` field, and sign in again.")
        raise McpError(f"{said} Try again later.")
    token = text_in(fields, "access_token")
    if not re.fullmatch(r"[!-~]+", token) or text_in(fields, "token_type").lower() == "dpop":
        raise Lapsed(f"{issuer} gave something other than a bearer token. Report it to the server's author.")
    renew_at = 0
    with suppress(ValueError):
        seconds = values.number(1, 2**40)(fields.get("expires_in"))
        renew_at = int(time.time() + seconds - min(_EARLY_SECONDS, seconds / 2))
    refresh_token = text_in(fields, "refresh_token") or sign_in.refresh_token
    return sign_in._replace(access_token=token, refresh_token=refresh_token, renew_at=renew_at)


def exchanged(sign_in: SignIn, code: str, verifier: str, cancel: Cancel) -> SignIn:
    form = {"code": code, "code_verifier": verifier, "redirect_uri": sign_in.redirect_uri}
    return _granted(sign_in, {"grant_type": "authorization_code", **form}, cancel)


def refreshed(sign_in: SignIn) -> SignIn:
    """Gets new tokens. It cannot be cancelled, because the answer may hold the only good refresh token."""
    return _granted(
        sign_in, {"grant_type": "refresh_token", "refresh_token": sign_in.refresh_token}, Cancel()
    )


def revoke(sign_in: SignIn, cancel: Cancel) -> bool:
    """Whether the issuer took the tokens back. Revoking a refresh token ends its access tokens too."""
    kind = "refresh_token" if sign_in.refresh_token else "access_token"
    form = {"token": sign_in.refresh_token or sign_in.access_token, "token_type_hint": kind}
    with suppress(McpError):
        return _post(sign_in, sign_in.revocation_endpoint, form, cancel).is_success
    return False
