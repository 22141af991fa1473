"""Offers `query` without loading it. Most sessions have no other extension and never call this one."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from crystalcode.conversation import Json, ToolSpec
from crystalcode.engine.library.manifests import ManifestEntry
from crystalcode.engine.tool import POSITIVE, STRING, Tool, ToolContext, schema

if TYPE_CHECKING:
    from crystalcode.engine.extensions.host import Host

# What `@tool` makes of `crystalcode.query.query`. A test keeps the two alike.
_SPEC = ToolSpec(
    "query",
    "Read one part of a JSON or XML file. No selector: all of it.\n"
    "JSON selector: a pointer, /deps/0/name (0-based; in a name ~1 is / and ~0 is ~).\n"
    "XML selector: /feed/entry[3]/title, //link, /feed/*, /feed/@lang, /feed/title/text()\n"
    "(1-based; no prefixes or other predicates).\n"
    "offset and limit (50) page JSON arrays and XML matches only.",
    schema(
        {"path": STRING},
        selector={**STRING, "maxLength": 2048},
        format={**STRING, "enum": ["json", "xml"]},
        offset=POSITIVE,
        limit={**POSITIVE, "maximum": 200},
    ),
)


def stand_in(host: Host, entry: ManifestEntry) -> Tool:
    """Hands each step of a call to the real tool, which the first one loads."""

    @cache
    def real() -> Tool:
        from crystalcode.engine.extensions.tool_sets import loading

        return loading.bundled_tool(host, entry)

    def run(context: ToolContext, arguments: Json) -> str:
        runner = real().run
        assert runner
        return runner(context, arguments)

    return Tool(
        _SPEC,
        lambda arguments: real().summarize(arguments),
        lambda context, arguments: real().assess(context, arguments),
        run,
        shows_images=True,
        parse=lambda spec, text: real().parse(spec, text),
        origin=f"tool set {entry.name}",
        is_bundled=True,
        only_reads=True,
        overlaps=True,
    )
