"""The model that a session was held with, which a resume goes on with.

A conversation must never reach another provider than its own unless the operator says so.
"""

from __future__ import annotations

from collections.abc import Callable
from urllib.parse import urlsplit

from crystalcode.base.errors import UserError
from crystalcode.base.record import Record
from crystalcode.conversation import Json
from crystalcode.engine.config import credentials
from crystalcode.engine.contract.operator import Dialogue, Option
from crystalcode.engine.models import selector
from crystalcode.engine.models.clients import ActiveModel
from crystalcode.engine.models.selector import Choice, Selection, saved_address
from crystalcode.providers import network


class Wanted(Record):
    """What the operator has said about the model of a session that is being opened."""

    otherwise: Callable[[Json], Selection]  # The one to use if not the session's own.
    flags: Choice = Choice()
    keeps_thinking: bool = True


def _host(address: str) -> str:
    try:
        host = urlsplit(address).hostname or ""
    except ValueError:
        return address
    return "this machine" if network.is_loopback(host) else host


def _choice(model: ActiveModel, saved: Json, flagged: str | None) -> Choice:
    provider, name = saved["provider"], flagged or saved["model"]
    if not saved.get("protocol"):
        if flagged and flagged not in model.shared.catalog.models(provider):
            provider = selector.owner(flagged, provider, model.shared.catalog, model.shared.settings.home)
        return Choice(provider, name)
    address = saved["address"]
    if saved.get("addressIsCut"):
        known = (model.selection.endpoint.base_url, selector.with_environment(Choice()).base_url or "")
        if not (address := next((each for each in known if network.shown(each) == address), "")):
            raise UserError("Its address had a password or a query, which is not saved.")
    return Choice(
        provider if model.shared.catalog.of(provider) else None, name, address, str(saved["protocol"])
    )


def _own(model: ActiveModel, saved: Json, flagged: str | None) -> Selection:
    """The session's own model. Raises UserError if it is gone."""
    choice = _choice(model, saved, flagged)
    endpoints, _ = selector.locate(choice, model.shared.catalog, model.shared.settings)
    then, now = _host(saved["address"]), _host(saved_address(endpoints[0]))
    if choice.provider == saved["provider"] and then != now:
        raise UserError(f"{choice.provider} was then at {then}, and is now at {now}.")
    if saved.get("listed") and not flagged and choice.model not in endpoints[0].models:
        raise UserError("That model is no longer listed.")
    try:
        return model.shared.select(choice, model.thread.note)
    except credentials.MissingKey:
        raise UserError(f"There is no key for it; set {credentials.variable(saved['provider'])}.") from None


def _general_key_at(model: ActiveModel, saved: Json) -> str:
    """Where that key went before, or else where a run with no flags would send it."""
    if saved.get("generalKey"):
        return selector.place_of(saved["provider"], saved["address"])
    return selector.usual_place(model.shared.catalog, model.shared.settings)


def selection_for(model: ActiveModel, saved: Json, wanted: Wanted, dialogue: Dialogue | None) -> Selection:
    """The model to resume with. `saved` is empty for a log that names none. Raises UserError."""
    flags = wanted.flags
    if model.selection is selector.UNDECIDED:
        model.shared.general_key_at = _general_key_at(model, saved)
    if flags.provider or flags.base_url or flags.protocol or (flags.model and not saved):
        return wanted.otherwise(saved)
    if saved:
        try:
            return _own(model, saved, flags.model)
        except UserError as error:
            gone = f"This session's model, {saved['provider']} {saved['model']}, cannot be used. {error}"
        if dialogue is None:
            raise UserError(
                f"{gone} To go on with another, name it with --provider and --model, or --base-url."
            )
        model.thread.note(gone)
    selection = wanted.otherwise(saved)
    name = f"{selection.endpoint.provider} {selection.label}"
    if not saved:
        model.thread.note(
            f"This session does not say which model it was held with, so it goes on with {name}."
        )
        return selection
    options = [
        Option("Leave it closed"),
        Option(f"Go on with {name}", "the whole conversation is sent there"),
    ]
    if dialogue and dialogue.choose("The session's own model cannot be used.", options) == 1:
        return selection
    raise UserError("The session was not opened. --provider and --model choose a model for it.")


def completed(flags: Choice, saved: Json) -> Choice:
    """Adds the session's own model to flags that name only its provider or server."""
    if flags.base_url:
        is_own = network.origin(flags.base_url) == network.origin(saved.get("address", ""))
    else:
        is_own = (flags.provider or "").lower() == saved.get("provider")
    return flags._replace(model=saved["model"]) if is_own and not flags.model else flags
