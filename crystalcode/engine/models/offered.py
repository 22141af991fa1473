"""The models that an endpoint offers on this machine."""

from __future__ import annotations

import os

from crystalcode.base.errors import UserError
from crystalcode.engine.config import credentials
from crystalcode.engine.config.endpoints import LOCAL_SERVERS, Endpoint
from crystalcode.engine.config.home import Home
from crystalcode.engine.config.known_models import Model
from crystalcode.engine.models import selector, unlisted
from crystalcode.providers import model_list, network


def models(home: Home, located: list[Endpoint], endpoint: Endpoint) -> dict[str, Model] | str:
    """The models that an endpoint offers, or why there are none."""
    is_chosen = endpoint in located
    is_set_up = not endpoint.address_variable or os.environ.get(endpoint.address_variable)
    if endpoint.provider in LOCAL_SERVERS and not (is_chosen or is_set_up):
        return "a local server is asked only if you name it with --provider."
    no_key = "no key. Set <PROVIDER>_API_KEY, or start crystal to save one."
    try:
        target = selector.with_access(home, endpoint._replace(takes_general_key=is_chosen)).bare_target
    except UserError as error:
        return no_key if isinstance(error, credentials.MissingKey) else str(error)
    listed = {name: selector.completed(endpoint, name) for name in endpoint.models}
    if listed and not endpoint.runs_weights:
        return listed
    if (served := model_list.models(target)) is None:
        return f"{network.shown(endpoint.base_url)} gave no list of models."
    return {
        name: listed.get(name) or unlisted.described(endpoint, name, facts)[0]
        for name, facts in served.items()
    }
