"""From names and preferences to one model with the settings that it can take."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping

from crystalcode.base import values
from crystalcode.base.errors import NoProtocol, UserError
from crystalcode.base.record import Record
from crystalcode.conversation import Json
from crystalcode.engine.config import credentials, known_models
from crystalcode.engine.config.catalog import Catalog
from crystalcode.engine.config.endpoints import VENDORS, Endpoint
from crystalcode.engine.config.home import Home
from crystalcode.engine.config.known_models import Model
from crystalcode.engine.config.setting import Selections
from crystalcode.engine.config.settings import Settings
from crystalcode.providers import network
from crystalcode.providers.errors import ProviderError
from crystalcode.providers.target import EFFORTS, Client, ClientFactory, Target

ASSUMED_WINDOW = 128_000  # Tokens.
MAX_RESERVE_TOKENS = 20_000  # Kept for a reply, unless reservedOutputTokens says otherwise.


class Choice(Record):
    """What was asked for by flag, variable or command. None leaves it to the saved settings."""

    provider: str | None = None
    model: str | None = None
    base_url: str | None = None
    protocol: str | None = None


class Selection(Record):
    endpoint: Endpoint
    name: str
    model: Model
    key: str
    headers: Mapping[str, str | None] = {}

    @property
    def bare_target(self) -> Target:
        """Enough to reach the endpoint, with none of the model's settings."""
        endpoint = self.endpoint
        return Target(
            endpoint.protocol,
            endpoint.base_url,
            self.name,
            self.key,
            provider=endpoint.provider,
            headers=self.headers,
        )

    @property
    def place(self) -> str:
        return place_of(self.endpoint.provider, self.endpoint.base_url)

    @property
    def label(self) -> str:
        return f"{self.name} (scripted)" if self.endpoint.protocol == "script" else self.name

    @property
    def budgets(self) -> tuple[int, ...]:
        return self.model.budgets or ((self.model.window,) if self.model.window else ())

    @property
    def gears(self) -> tuple[str, ...]:
        off = ("off",) if self.model.can_stop_thinking else ()
        return ("default", *self.model.efforts, *off) if self.model.thinking else ()

    @property
    def lowest_gear(self) -> str | None:
        return next((gear for gear in ("off", *EFFORTS, "default") if gear in self.gears), None)

    def __repr__(self) -> str:  # Never the key.
        return f"Selection({self.endpoint.provider}, {self.name})"


# Stands in while a session is being opened, until that says which model it wants.
UNDECIDED = Selection(Endpoint("", "", "", {}), "", Model(None), "")


def with_environment(choice: Choice) -> Choice:
    """Fills in absent flags from variables, unless a flag has chosen another provider."""
    if choice.provider:
        return choice
    variables = [os.environ.get(f"CRYSTAL_{field.upper()}", "").strip() or None for field in Choice._fields]
    return Choice(*(flag or variable for flag, variable in zip(choice, variables, strict=True)))


def locate(choice: Choice, catalog: Catalog, settings: Settings) -> tuple[list[Endpoint], str | None]:
    """The provider's endpoints, with the model's own first, and its name if known. No server is asked."""
    if not (choice.model or "").isprintable():
        raise UserError("The model's id holds a character that cannot be printed. Type it again.")
    provider = (choice.provider or settings.provider).lower()
    if choice.base_url:
        endpoints = [_ad_hoc(choice, catalog)]
        name = choice.model
    elif choice.protocol:
        raise UserError("--protocol needs --base-url, the address that speaks it.")
    else:
        name = choice.model or (settings.model if provider == settings.provider else None)
        if choice.model and not choice.provider and name not in catalog.models(provider):
            provider = owner(choice.model, provider, catalog, settings.home)
        endpoints = _endpoints(provider, catalog, None if choice.provider else settings)
    return sorted(endpoints, key=lambda endpoint: name not in endpoint.models), name


def owner(name: str, usual: str, catalog: Catalog, home: Home) -> str:
    """The one provider that lists a model. A gateway may serve a vendor's model too, so we do not guess."""
    owners = [each for each in catalog.providers if name in catalog.models(each)]
    if len(owners) != 1:
        return usual
    if usual in VENDORS or owners[0] not in VENDORS:
        return owners[0]
    if not credentials.has_own_key(home, catalog.of(owners[0])[0]):
        return usual
    raise UserError(f"{name} could be asked of {usual} or of {owners[0]}. Say which with --provider.")


def place_of(provider: str, address: str) -> str:
    """What tells one provider from another. A flag can give a provider's name to any server."""
    return f"{provider} {network.origin(address)}"


def usual_place(catalog: Catalog, settings: Settings) -> str:
    """Where a run with no flags would go; empty if nowhere."""
    try:
        (usual, *_), _ = locate(with_environment(Choice()), catalog, settings)
    except UserError:
        return ""
    return place_of(usual.provider, usual.base_url)


def select(
    choice: Choice,
    catalog: Catalog,
    settings: Settings,
    note: Callable[[str], None],
    general_key_at: str | None = None,
) -> Selection:
    """Finds the chosen model. Only `general_key_at` may get CRYSTAL_API_KEY; with None, any place may."""
    endpoints, name = locate(choice, catalog, settings)
    if general_key_at is not None:
        endpoints = [
            e._replace(takes_general_key=place_of(e.provider, e.base_url) == general_key_at)
            for e in endpoints
        ]
    name = name or only_model(endpoints, settings)
    endpoint = next((endpoint for endpoint in endpoints if name in endpoint.models), endpoints[0])
    selection = with_access(settings.home, endpoint, name)
    if endpoint.protocol == "script":
        note(f"Scripted: the replies come from {endpoint.base_url}, not from a model. The tools are real.")
        return selection._replace(model=endpoint.models.get(name, Model(None)))
    if name in endpoint.models:
        return selection._replace(model=completed(endpoint, name))
    return selection._replace(model=_unlisted(settings.home, selection, note))


def with_access(home: Home, endpoint: Endpoint, name: str = "") -> Selection:
    """A selection with its key and headers, and nothing known of the model. Raises UserError."""
    check_address(endpoint)
    return Selection(
        endpoint, name, Model(None), credentials.find(home, endpoint), credentials.headers(home, endpoint)
    )


def completed(endpoint: Endpoint, name: str) -> Model:
    """A user's own entry, with the catalogue's prices, and its output limit where the default is too low."""
    model = endpoint.models[name]
    needs_limit = not model.max_tokens and endpoint.protocol in ("anthropic", "deepseek")
    if (
        endpoint.runs_weights
        or (model.prices and not needs_limit)
        or not (found := known_models.relative(name))
    ):
        return model
    _, known = found
    return model._replace(
        prices=model.prices or known.prices, max_tokens=known.max_tokens if needs_limit else model.max_tokens
    )


def _endpoints(provider: str, catalog: Catalog, saved_in: Settings | None) -> list[Endpoint]:
    if endpoints := catalog.of(provider):
        return endpoints
    known = f"Choose from {', '.join(catalog.providers)}, or add it to providers.json"
    if saved_in:
        raise saved_in.root["provider"].error(f"names '{provider}', which is not in the catalog. {known}")
    raise UserError(f"There is no provider '{provider}'. {known}.")


def _ad_hoc(choice: Choice, catalog: Catalog) -> Endpoint:
    template = Endpoint("custom", "openai", "", {}, token_limit_field="max_tokens")
    if choice.provider:
        template = _endpoints(choice.provider.lower(), catalog, None)[0]
    # Of OpenAI's two protocols, other servers are surer to have Chat Completions.
    usual = "openai" if template.address_variable == "OPENAI_BASE_URL" else template.protocol
    protocol = (choice.protocol or usual).lower()
    try:
        if protocol == "script":
            base_url = os.path.abspath(os.path.expanduser((choice.base_url or "").removeprefix("file://")))
        else:
            base_url = values.http_url(choice.base_url)
    except ValueError as error:
        raise UserError(f"--base-url (or CRYSTAL_BASE_URL) must be {error}") from None
    return template._replace(
        protocol=protocol, base_url=base_url, requires_key=False, ad_hoc=True, fallback_protocol=""
    )


def check_address(endpoint: Endpoint) -> None:
    """Refuses a malformed address from a variable. Files and flags were checked as they were read."""
    if endpoint.protocol != "script":
        try:
            values.http_url(endpoint.base_url)
        except ValueError as error:
            short_form = "host:port, or " if endpoint.runs_weights else ""
            raise UserError(f"{endpoint.address_variable} must be {short_form}{error}") from None


def only_model(endpoints: list[Endpoint], settings: Settings) -> str:
    endpoint = endpoints[0]
    names = [name for each in endpoints for name in each.models]
    if endpoint.provider == "deepseek" and not settings.root["provider"].present:
        return names[0]
    if not names and endpoint.protocol == "script":
        return "script"
    check_address(endpoint)
    if not names and (endpoint.protocol == "ollama" or network.is_local(endpoint.base_url)):
        from crystalcode.providers import model_list

        names = list(model_list.models(with_access(settings.home, endpoint).bare_target) or ())
    if len(names) == 1:
        return names[0]
    if names:
        raise UserError(
            f"{endpoint.provider} has several models. "
            f"Name one with --model, or after it in /model: {', '.join(names)}."
        )
    where = network.shown(endpoint.base_url)
    raise UserError(f"No model is known at {where}. Name one with --model, and check that the server runs.")


def _unlisted(home: Home, selection: Selection, note: Callable[[str], None]) -> Model:
    from crystalcode.engine.models import unlisted

    model, source = unlisted.describe(home, selection.endpoint, selection.bare_target)
    window = min(model.budgets, default=model.window)
    size = f"its window is {window:,}" if window else f"assuming a window of {ASSUMED_WINDOW:,}"
    note(
        f"{selection.name} is not in the catalog; {size} tokens{source and ', '}{source}. "
        "List it in providers.json to say more."
    )
    return model


class Tuning(Record):
    thinking: str | None = None
    context: int | None = None
    tier: str | None = None
    speed: str | None = None


class Limits(Record):
    """In tokens: the window, the part kept for a reply, and the size past which a context is compacted."""

    window: int
    reserve: int
    ceiling: int


def limits(window: int | None, max_tokens: int | None, settings: Settings) -> Limits:
    window = window or ASSUMED_WINDOW
    reserve = min(MAX_RESERVE_TOKENS, max_tokens or window, window // 4)
    asked = settings.reserved_output
    if asked and asked < window:  # One setting serves all models, small ones too.
        reserve = asked
    return Limits(window, reserve, min(int(settings.compaction_threshold * window), window - reserve))


def saved_tuning(selection: Selection, settings: Settings) -> Tuning:
    chosen = (settings.contexts, settings.tiers, settings.speeds)
    return Tuning(
        settings.thinking, *(each.get(selection.endpoint.provider, {}).get(selection.name) for each in chosen)
    )


def target_of(selection: Selection, tuning: Tuning, settings: Settings) -> Target:
    """The settings to send. A choice that the model does not list stays saved, and is not sent."""
    endpoint, model = selection.endpoint, selection.model
    window = tuning.context if tuning.context in selection.budgets else min(selection.budgets, default=None)
    room = limits(window, model.max_tokens, settings)
    gear = tuning.thinking if tuning.thinking in selection.gears else "default"
    takes = {"image": model.images, "audio": model.audio, "video": model.video}
    return selection.bare_target._replace(
        window=window,
        max_tokens=model.max_tokens and min(model.max_tokens, room.window - room.ceiling),
        temperature=model.temperature,
        top_p=model.top_p,
        thinking=gear if model.thinking else None,
        tier=tuning.tier if tuning.tier in model.tiers else None,
        speed=tuning.speed if tuning.speed in model.speeds else None,
        organization=endpoint.organization,
        project=endpoint.project,
        replay_reasoning=endpoint.replay_reasoning,
        token_limit_field=endpoint.token_limit_field,
        thinking_display=endpoint.thinking_display,
        text_tools=model.text_tools,
        silence_seconds=settings.model_timeout,
        extra_body=endpoint.extra_body,
        fallback_protocol=endpoint.fallback_protocol,
        max_window=model.window,
        inputs=tuple(kind for kind, is_taken in takes.items() if is_taken),
    )


def new_client(target: Target, protocols: Mapping[str, ClientFactory]) -> Client:
    if target.protocol not in protocols:
        raise NoProtocol(
            f"There is no protocol '{target.protocol}'. Choose from {', '.join(protocols)}, "
            "or add a plugin that has it."
        )
    try:
        return protocols[target.protocol](target)
    except ProviderError as error:
        raise UserError(error.message) from None


def require_listed(selection: Selection, what: str, value: object, listed: tuple[object, ...]) -> None:
    if not listed:
        raise UserError(f"{selection.name} offers no choice of {what}. List some for it in providers.json.")
    if value not in listed:
        raise UserError(f"{selection.name} has no {what} {value}. Choose from {', '.join(map(str, listed))}.")


def choosing(selection: Selection, value: object) -> Callable[[Selections], Selections]:
    """A change to one of the per-model settings. None takes the model's entry out."""

    def change(stored: Selections) -> Selections:
        provider = selection.endpoint.provider
        models = {**stored.get(provider, {}), selection.name: value}
        changed = {**stored, provider: {name: chosen for name, chosen in models.items() if chosen}}
        return {name: chosen for name, chosen in changed.items() if chosen}

    return change


def warm_up() -> None:
    """Loads the HTTP client, which the first request would otherwise wait for."""
    import crystalcode.providers.transport  # noqa: F401


def saved_address(endpoint: Endpoint) -> str:
    return endpoint.base_url if endpoint.protocol == "script" else network.shown(endpoint.base_url)


def record_of(selection: Selection, thinking: str) -> Json:
    """Describes a model for the log, without any secret."""
    endpoint = selection.endpoint
    address = saved_address(endpoint)
    marks = {
        "protocol": endpoint.ad_hoc and endpoint.protocol,
        "addressIsCut": endpoint.ad_hoc and address != endpoint.base_url,
        "listed": selection.name in endpoint.models,
        "generalKey": bool(selection.key)
        and selection.key == os.environ.get(credentials.FALLBACK_VARIABLE, "").strip(),
    }
    names = {"provider": endpoint.provider, "model": selection.name, "thinking": thinking}
    return {**names, "address": address, **{name: mark for name, mark in marks.items() if mark}}
