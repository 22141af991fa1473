"""Signing in and out. Only a command of the user's leads here."""

from __future__ import annotations

import base64
import hashlib
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from queue import Empty, SimpleQueue
from urllib.parse import quote, urlencode, urlsplit

from crystalcode.base.errors import UserError
from crystalcode.conversation import Cancel
from crystalcode.engine.config import credentials
from crystalcode.engine.config.catalog import Catalog
from crystalcode.engine.config.home import Home
from crystalcode.engine.library.manifests import ManifestEntry
from crystalcode.engine.mcp import messages, variables, web
from crystalcode.engine.mcp.address import Address, McpError
from crystalcode.engine.mcp.oauth import browser, challenge, discovery, guard, tokens
from crystalcode.engine.mcp.oauth.challenge import Challenge
from crystalcode.engine.mcp.oauth.discovery import AuthServer
from crystalcode.engine.mcp.oauth.guard import Guard, shown, texts_in
from crystalcode.engine.mcp.oauth.options import Options
from crystalcode.engine.mcp.oauth.store import SignIn, Store, resource_of


def address_of(entry: ManifestEntry, home: Home, workspace: str) -> Address:
    """Where the server of an entry is, as a session would find it. Raises UserError."""
    if entry.problem or not entry.root:
        raise UserError(f"The entry of {entry.name} cannot be used. {entry.problem}")
    keys = credentials.key_variables(Catalog(home, home.load("config.json")).endpoints)
    environment = {name: value for name, value in os.environ.items() if name not in keys}
    return variables.address_of(entry, environment, workspace).kept_in(home, entry.name)


@contextmanager
def _store_of(address: Address) -> Iterator[Store]:
    """Gives the server's file, and turns what goes wrong meanwhile into a UserError."""
    try:
        if address.kind == "stdio" or not address.oauth.home:
            raise McpError("It is a local program, which has no sign-in. Give it its keys in `env`.")
        yield Store(address.oauth.home, address)
    except McpError as error:
        raise UserError(f"MCP server '{address.oauth.server}': {error}") from None


def _challenge(address: Address, cancel: Cancel) -> Challenge | None:
    """What the server demands of a stranger. Unlike a handshake, these requests leave no session behind."""
    listing = messages.encode({"id": 1, "method": "tools/list", "params": {}})
    outcomes: SimpleQueue[Challenge | McpError | None] = SimpleQueue()

    def ask(stop: Cancel) -> Challenge | None:
        for method, content in (("POST", listing), ("GET", None)):
            with site.open(method, site.url, web.ACCEPT, content, stop) as response:
                demand = challenge.parse(response.headers.get("www-authenticate", ""))
                if response.status_code == 401 or (demand and response.status_code == 403):
                    return demand or Challenge()
                if response.is_success:
                    break
        return None

    site = web.Web(address._replace(oauth=Options()))
    with closing(site), cancel.waking(lambda: outcomes.put(None)):
        site.spawn(lambda stop: outcomes.put(ask(stop)), outcomes.put)
        try:
            outcome = outcomes.get(timeout=guard.MAX_REQUEST_SECONDS)
        except Empty:
            outcome = McpError(f"{site.host} does not answer. Check that it is running.")
    cancel.check()
    if isinstance(outcome, McpError):
        raise outcome
    return outcome


def _scopes(
    options: Options, authority: AuthServer, demand: Challenge | None, old: SignIn
) -> tuple[str, ...]:
    """The user's choice, or else what the server demands together with what it had before."""
    demanded = (*(demand.scopes if demand else ()), *old.wanted_scopes)
    earlier = old.scopes if old.issuer == authority.issuer else ()
    scopes = options.scopes or (*earlier, *demanded) or authority.scopes
    # On its own, that scope would replace the issuer's default ones.
    if scopes and "offline_access" in texts_in(authority.metadata, "scopes_supported"):
        scopes += ("offline_access",)
    return tuple(dict.fromkeys(scopes))


def _with_client(
    new: SignIn, old: SignIn, options: Options, authority: AuthServer, limits: Guard, cancel: Cancel
) -> SignIn:
    metadata = authority.metadata
    if options.client_id:
        if old.client_id == options.client_id and old.issuer != new.issuer:
            raise McpError(
                f"Its oauth.clientId belongs to {shown(old.issuer)}, but it now names {shown(new.issuer)}. "
                f"If that is right, run `crystal mcp logout {options.server}` and sign in again."
            )
        method = tokens.auth_method(metadata, bool(options.client_secret))
        return new._replace(
            client_id=options.client_id, client_secret=options.client_secret, auth_method=method
        )
    if options.client_metadata_url and metadata.get("client_id_metadata_document_supported") is True:
        return new._replace(client_id=options.client_metadata_url)
    # Once a sign-in has ended, the issuer may have forgotten its client too.
    place = (new.issuer, new.token_endpoint, new.redirect_uri)
    if old.access_token and (old.issuer, old.token_endpoint, old.redirect_uri) == place:
        return new._replace(
            client_id=old.client_id, client_secret=old.client_secret, auth_method=old.auth_method
        )
    if authority.endpoint("registration"):
        return tokens.registered(limits, new, metadata, cancel)
    raise McpError(
        f"{shown(new.issuer)} takes only clients that it knows. Register one there, with the address "
        "http://localhost:PORT/callback, and put oauth.clientId and oauth.callbackPort in the server's entry."
    )


def _authorization_url(authority: AuthServer, new: SignIn, state: str, verifier: str) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest())
    query = {
        "response_type": "code",
        "client_id": new.client_id,
        "redirect_uri": new.redirect_uri,
        "state": state,
        "code_challenge": digest.decode().rstrip("="),
        "code_challenge_method": "S256",
        "resource": new.resource,
    } | ({"scope": " ".join(new.scopes)} if new.scopes else {})
    endpoint = guard.parse(authority.endpoint("authorization")).whole
    # An opener may be a shell script, so nothing that a shell acts on within quotes is left.
    return f"{quote(endpoint, safe='%/?:=&+,[]')}{'&' if '?' in endpoint else '?'}{urlencode(query)}"


def _code(authority: AuthServer, fields: Mapping[str, str]) -> str:
    must_say = authority.metadata.get("authorization_response_iss_parameter_supported") is True
    if fields.get("iss", None if must_say else authority.issuer) != authority.issuer:
        raise McpError(  # Nothing of such an answer is shown, since anyone may have written it.
            f"The answer does not come from {shown(authority.issuer)}, so it was not used. "
            "Report it to the server's author."
        )
    if fields.get("error"):
        raise McpError(f"The sign-in was refused ({tokens.complaint(dict(fields))}). Nothing has changed.")
    return fields["code"]


def sign_in(address: Address, visit: browser.Visit, desktop: Mapping[str, str] | None, cancel: Cancel) -> str:
    """Signs in and says so. With `desktop`, an environment, it opens a browser. Raises UserError."""
    options = address.oauth
    with _store_of(address) as store:
        if not web.uses_oauth(address):
            raise McpError(
                "Its entry turns OAuth off, or has an Authorization of its own. Remove that first."
            )
        old, server = store.load(), resource_of(address.url)
        limits = Guard.around(server, *filter(None, [options.metadata_url]))
        demand = _challenge(address, cancel)
        if not demand and old.resource:  # It has asked before, perhaps for only some of its tools.
            demand = Challenge(old.wanted_metadata)
        if not (authority := discovery.discover(limits, server, demand, options.metadata_url, cancel)):
            return f"The MCP server {options.server} asks for no sign-in."
        port = options.callback_port or urlsplit(old.redirect_uri).port or 0
        verifier = secrets.token_urlsafe(48)
        with browser.Listener(port, bool(options.callback_port)) as listener:
            new = SignIn(
                authority.resource,
                authority.issuer,
                authority.endpoint("token"),
                authority.endpoint("revocation"),
                limits.nearness,
                redirect_uri=listener.uri,
                scopes=_scopes(options, authority, demand, old),
                wanted_metadata=old.wanted_metadata,
            )
            new = _with_client(new, old, options, authority, limits, cancel)
            url = _authorization_url(authority, new, listener.state, verifier)
            remark = f"To sign in to {options.server} at {limits.server.authority}, open this address."
            if desktop is not None and browser.opened(url, desktop):
                remark += " Your browser should be doing so."
            code = _code(authority, listener.wait(url, remark, visit, cancel))
        new = tokens.exchanged(new, code, verifier, cancel)
        with store.locked(cancel):
            store.save(new)
    return f"Signed in to the MCP server {options.server}."


def sign_out(address: Address, cancel: Cancel) -> str:
    """Forgets the sign-in, has the issuer revoke it if it can, and says so. Raises UserError."""
    name, old = address.oauth.server, None
    with _store_of(address) as store:
        if os.path.lexists(store.path):
            with store.locked(cancel):
                with suppress(McpError):  # This is the way to be rid of a damaged file.
                    old = store.load()
                store.remove()
        else:
            old = SignIn()
    if old and not old.issuer:
        return f"You were not signed in to the MCP server {name}."
    said = f"Signed out of the MCP server {name}."
    if old and old.access_token and not (old.revocation_endpoint and tokens.revoke(old, cancel)):
        said += f" The token is deleted here, but {shown(old.issuer)} did not revoke it; you can do so there."
    return said
