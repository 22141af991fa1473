"""Fills a mode's template. The text holds still for a session, so that provider caches keep hitting."""

from __future__ import annotations

import os
import re
import time

from crystalcode.conversation import well_formed
from crystalcode.engine.config.trust import git_root


def build(mode: str, workspace: str, instructions: str) -> str:
    with open(os.path.join(os.path.dirname(__file__), f"{mode}.md"), encoding="utf-8") as file:
        template = file.read()
    root, host = git_root(workspace), os.uname()
    repository = "no" if root is None else "yes" if root == workspace else f"yes, at {root}"
    slots = {
        "env": f"# Environment\nWorkspace: {workspace} (relative paths start here)\n"
        f"Git repository: {repository}\nPlatform: {host.sysname} {host.machine}",
        "instructions_section": instructions
        and "# Workspace instructions\nFollow these. Later files outrank earlier ones, "
        f"and the user's messages outrank all.\n\n{instructions}",
        "clock": f"Today is {time.strftime('%Y-%m-%d')}.",
    }

    def fill(match: re.Match[str]) -> str:
        value = slots.get(match[1].lower())
        return match[0] if value is None else value and value + match[2]

    return well_formed(re.sub(r"\{\{(\w+)\}\}(\n*)", fill, template).strip())
