"""`webfetch`: a web page as Markdown. The work is in `engine/web/`, which loads at the first call."""

from __future__ import annotations

from crystalcode.conversation import Json, ToolSpec
from crystalcode.engine.contract.risk import Assessment
from crystalcode.engine.tool import STRING, Tool, ToolContext, schema


def _assess(context: ToolContext, arguments: Json) -> Assessment:
    from crystalcode.engine.web import fetching

    return fetching.assess(context, arguments["url"])


def _fetch(context: ToolContext, arguments: Json) -> str:
    from crystalcode.engine.web import fetching

    return fetching.fetch(context, _SPEC.name, arguments["url"])


_SPEC = ToolSpec("webfetch", "Get a web page as Markdown.", schema({"url": STRING}))
TOOLS = (
    Tool(_SPEC, summarize=lambda arguments: str(arguments["url"]), assess=_assess, run=_fetch, overlaps=True),
)
