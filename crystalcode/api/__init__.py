"""What tools and plugins import. Every name in `__all__` keeps working in later releases.

Records are named tuples. Read their fields by name and copy them with `_replace`: a later release may
add fields at the end.
"""

from typing import TYPE_CHECKING

from crystalcode.api._schema import Argument
from crystalcode.api._tools import Classification, Context, Result, Tool, ToolError, tool
from crystalcode.conversation import (
    Image,
    Message,
    Reasoning,
    ReasoningDelta,
    Reply,
    TextDelta,
    ToolCall,
    ToolResult,
    ToolSpec,
    Usage,
)

if TYPE_CHECKING:
    from crystalcode.api._hooks import Approval, Hooks, Prompt, RawHooks, SessionInfo, Turn
    from crystalcode.api._models import (
        Client,
        Clients,
        Endpoint,
        ModelError,
        ModelFacts,
        ModelRequest,
        Models,
        ProtocolFactory,
        image_marker,
    )
    from crystalcode.api._plugins import (
        Binding,
        Catalog,
        Command,
        CommandCall,
        Contributions,
        ExternalTool,
        Installed,
        Placeholder,
        Plugin,
        Skill,
        Status,
        StatusField,
    )
else:

    def __getattr__(name: str) -> object:
        """Every session loads a tool, but few load a plugin."""
        if name in __all__:
            from crystalcode.api import _hooks, _models, _plugins

            globals()[name] = next(vars(m)[name] for m in (_models, _hooks, _plugins) if name in vars(m))
            return globals()[name]
        raise AttributeError(f"crystalcode.api has no {name}")


__all__ = [
    "Approval", "Argument", "Binding", "Catalog", "Classification", "Client", "Clients", "Command",
    "CommandCall", "Context", "Contributions", "Endpoint", "ExternalTool", "Hooks", "Image", "Installed",
    "Message", "ModelError", "ModelFacts", "ModelRequest", "Models", "Placeholder", "Plugin", "Prompt",
    "ProtocolFactory", "RawHooks", "Reasoning", "ReasoningDelta", "Reply", "Result", "SessionInfo", "Skill",
    "Status", "StatusField", "TextDelta", "Tool", "ToolCall", "ToolError", "ToolResult", "ToolSpec", "Turn",
    "Usage", "image_marker", "tool",
]  # fmt: skip
