"""The engine's slash commands, which every front end has."""

from __future__ import annotations

from crystalcode.engine.commands import (
    auxiliary_models,
    changes,
    compacting,
    conversations,
    export,
    extensions,
    images,
    modes,
    permissions,
    preferences,
    project,
    prompts,
    pursue,
    reports,
    rights,
    tasks,
)

COMMANDS = (
    *images.COMMANDS,
    *preferences.COMMANDS,
    *auxiliary_models.COMMANDS,
    *compacting.COMMANDS,
    *modes.COMMANDS,
    *prompts.COMMANDS,
    *rights.COMMANDS,
    *permissions.COMMANDS,
    *tasks.COMMANDS,
    *pursue.COMMANDS,
    *project.COMMANDS,
    *extensions.COMMANDS,
    *changes.COMMANDS,
    *conversations.COMMANDS,
    *reports.COMMANDS,
    *export.COMMANDS,
)
