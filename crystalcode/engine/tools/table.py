"""The built-in tools, in the order in which the model is told of them."""

from __future__ import annotations

from crystalcode.engine.tools import (
    background,
    delegation,
    edit,
    finding,
    images,
    listing,
    patch,
    planning,
    proposing,
    read,
    shell,
    web,
)

TOOLS = (
    *read.TOOLS,
    *listing.TOOLS,
    *finding.TOOLS,
    *planning.TOOLS,
    *proposing.TOOLS,
    *images.TOOLS,
    *web.TOOLS,
    *edit.TOOLS,
    *patch.TOOLS,
    *shell.TOOLS,
    *background.TOOLS,
    *delegation.TOOLS,
)
# Users had tools of these names before we did, so an extension's tool takes the place of ours.
REPLACEABLE = frozenset(tool.spec.name for tool in web.TOOLS)
