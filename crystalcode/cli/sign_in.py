"""`crystal mcp login` and `crystal mcp logout`."""

from __future__ import annotations

import json
import os
import signal
from typing import Any

from crystalcode.base.errors import UserError
from crystalcode.base.streams import Out
from crystalcode.cli.flag_values import source_of
from crystalcode.conversation import Cancel, Cancelled
from crystalcode.engine.agent.opening import workspace_at
from crystalcode.engine.config.home import Home
from crystalcode.engine.config.tool_names import name_here
from crystalcode.engine.contract.operator import Confirmation, Response
from crystalcode.engine.library import manifests
from crystalcode.engine.library.manifests import ManifestEntry
from crystalcode.engine.mcp import servers
from crystalcode.engine.mcp.oauth import browser, login
from crystalcode.terminal.plain.console import Console
from crystalcode.terminal.plain.prompts import PlainPrompts

_RESPONSES = (Response("y", "Sign in", "Yes"), Response("n", "No", "No"))


def _confirm(entry: ManifestEntry, prompts: PlainPrompts) -> None:
    """Asks before a project's entry is used: nothing has checked it, and it could send a variable out."""
    assert entry.root
    subject = f"{entry.name}: {json.dumps(entry.root.value, ensure_ascii=False)}"
    warning = f"This entry is the project's, in {entry.folder}."
    if prompts.confirm(Confirmation("Sign in to it?", subject, warning, _RESPONSES)) != "y":
        raise UserError("Nothing was sent. To sign in to a project's server, answer y.")


def run(given: dict[str, Any]) -> None:
    home, workspace = Home(given.get("--home")), workspace_at(given.get("--workspace"))
    source = source_of(given)
    entry = manifests.find(servers.SERVERS, servers.scan(home, workspace), name_here(given["<name>"]), source)
    address = login.address_of(entry, home, workspace)
    console, cancel = Console(Out()), Cancel()
    prompts = PlainPrompts(console, lambda: cancel)
    signal.signal(signal.SIGINT, lambda *_: cancel.set())

    def visit(url: str, remark: str, over: Cancel) -> str | None:
        pasted = prompts.visit(url, remark, over)
        if pasted is None and not console.interactive:  # With no input, the browser can still come back.
            over.sleep(browser.MAX_SIGN_IN_SECONDS + 1)
        return pasted

    try:
        if "logout" in given:
            console.line(login.sign_out(address, cancel))
            return
        if entry.source == "project":
            _confirm(entry, prompts)
        console.line(login.sign_in(address, visit, None if "--no-browser" in given else os.environ, cancel))
    except Cancelled:
        raise KeyboardInterrupt from None
    finally:
        console.end_line()
