"""What exists once, however many agents are at work."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from crystalcode.base.record import Record
from crystalcode.conversation import Json
from crystalcode.engine.agent.crew import Crew
from crystalcode.engine.agent.toolbox import Toolbox
from crystalcode.engine.approvals.grants import Grants
from crystalcode.engine.approvals.rulebook import Rulebook
from crystalcode.engine.config import credentials, trust
from crystalcode.engine.config.setting import Setting
from crystalcode.engine.extensions.loader import Extensions
from crystalcode.engine.library.library import Library
from crystalcode.engine.library.texts import Forced
from crystalcode.engine.models.clients import Models
from crystalcode.engine.shell.runner import Shell
from crystalcode.engine.store.outputs import Outputs
from crystalcode.engine.undo.service import Undo
from crystalcode.engine.workspace.fence import Fence

if TYPE_CHECKING:
    from crystalcode import api
    from crystalcode.engine.config.rules import Rule


class Terms(Record):
    """What flags have fixed for this process."""

    prompts: Forced = Forced()
    disabled_tools: Mapping[str, Sequence[str]] = {}
    restricted: bool = False  # An untrusted workspace is entered, but its own configuration is not read.
    unattended: bool = False  # Nobody is there to answer.
    overrides: Mapping[Setting[Any], Any] = {}
    rules: Sequence[Rule] = ()
    claude_config: bool | None = None  # Answers for the code in Claude Code's files. None asks.
    tools: Sequence[api.Tool] = ()  # Those of a program that embeds the agent.
    can_wake: bool = False  # A turn can begin with no message, so children may work on between turns.
    appended_prompt: str = ""  # For the main agent. It is plain text, with no placeholders.
    servers: Sequence[tuple[str, Json]] = ()  # An editor's MCP servers, as named entries of mcp.json.


class Services:
    def __init__(
        self,
        models: Models,
        terms: Terms,
        workspace: str,
        note: Callable[[str], None],
        extensions: Extensions,
    ) -> None:
        self.settings = models.settings
        self.models = models
        self.terms = terms
        self.extensions = extensions
        self.toolbox = Toolbox()
        self.shell = Shell(credentials.key_variables(models.catalog.endpoints), note)
        self.outputs = Outputs(self.settings.home)
        self.undo = Undo(self.settings, self.shell, note)
        self.grants = Grants(self.settings.home, note)
        self.crew = Crew()
        self.asking = threading.Lock()  # Children that run side by side put one card at a time.
        self.vouched: set[str] = set()  # Workspaces that are trusted, though that could not be saved.
        self._note = note
        self.enter(workspace)

    def enter(self, workspace: str) -> None:
        home = self.settings.home
        self.fence = Fence(workspace, home, credentials.key_files(home, self.models.catalog.endpoints))
        self.rules = Rulebook(self.fence, self.terms.rules, self._note)
        self.reload()

    def reload(self) -> None:
        """Has the files that define prompts, skills, modes and agents read again."""
        self.shell.check()
        home, terms = self.settings.home, self.terms
        restricted = terms.restricted and not trust.is_trusted(home, self.fence.workspace)
        writes = {name: tool.writes for name, tool in self.toolbox.built_in.items()}
        self.library = Library(self.fence, self.settings, terms.prompts, restricted, writes, self._note)

    def forget_conversation(self) -> None:
        """Ends what lasts for one conversation: its commands, its grants and what servers taught it."""
        self.shell.close()
        self.undo.follow(None)
        self.models.lessons.clear()
        self.fence.granted_folders = []
        self.grants = Grants(self.settings.home, self._note)
        self.reload()

    def close(self) -> None:
        self.undo.follow(None)
        self.extensions.close()
        self.shell.close()
        self.outputs.close()
        self.models.close()
