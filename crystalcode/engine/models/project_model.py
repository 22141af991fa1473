"""The model that a project asks for, if it is among what the user has set up."""

from __future__ import annotations

import os
from collections.abc import Callable

from crystalcode.base.errors import UserError
from crystalcode.engine.config import credentials, endpoints, known_models
from crystalcode.engine.config.catalog import Catalog
from crystalcode.engine.config.project_file import ProjectFile
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.models import selector
from crystalcode.engine.models.selector import Choice, Selection
from crystalcode.providers import model_list


def _is_set_up(endpoint: endpoints.Endpoint, settings: Settings) -> bool:
    if endpoint.provider == settings.provider:
        return True
    if endpoint.requires_key:
        return credentials.has_own_key(settings.home, endpoint)
    return bool(os.environ.get(endpoint.address_variable)) or not any(
        (each.provider, each.base_url) == (endpoint.provider, endpoint.base_url)
        and each.models.keys() == endpoint.models.keys()
        for each in endpoints.built_in()
    )


def choice(file: ProjectFile, catalog: Catalog, settings: Settings) -> Choice:
    """The provider and model that the file means. No server is asked. Raises UserError."""
    provider, name = file.values.get(Settings.provider), file.values.get(Settings.model)
    if name == settings.model and provider in (None, settings.provider):
        return Choice(settings.provider, name)
    if not provider:
        owners = [e.provider for e in catalog.endpoints if name in e.models and _is_set_up(e, settings)]
        if owners[1:] and settings.provider not in owners:
            raise UserError(f"{' and '.join(owners)} each have it, and the file names no provider.")
        if not owners:
            raise UserError("No provider that you have set up lists it.")
        provider = settings.provider if settings.provider in owners else owners[0]
    (endpoint, *_), _ = selector.locate(Choice(provider, name), catalog, settings)
    if not _is_set_up(endpoint, settings):
        raise UserError(f"You have not set up {provider}.")
    is_unknown = name and endpoint.models and name not in endpoint.models and not endpoint.runs_weights
    if is_unknown and not (provider in endpoints.VENDORS and known_models.relative(str(name))):
        raise UserError(f"{provider} does not list it. Add it in providers.json.")
    return Choice(provider, name)


def select(file: ProjectFile, catalog: Catalog, settings: Settings, note: Callable[[str], None]) -> Selection:
    """Finds it. CRYSTAL_API_KEY goes only where it would without the project. Raises UserError."""
    notes: list[str] = []
    usual = selector.usual_place(catalog, settings)
    found = selector.select(choice(file, catalog, settings), catalog, settings, notes.append, usual)
    is_usual = (found.endpoint.provider, found.name) == (settings.provider, settings.model)
    if found.endpoint.runs_weights and not is_usual:
        served = model_list.models(found.bare_target) or {}
        if not served.keys() & {found.name, f"{found.name}:latest"}:
            raise UserError(f"{found.endpoint.provider} does not serve it now.")
    for message in notes:
        note(message)
    return found
