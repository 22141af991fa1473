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
    read,
    shell,
)

TOOLS = (
    *read.TOOLS,
    *listing.TOOLS,
    *finding.TOOLS,
    *planning.TOOLS,
    *images.TOOLS,
    *edit.TOOLS,
    *patch.TOOLS,
    *shell.TOOLS,
    *background.TOOLS,
    *delegation.TOOLS,
)
