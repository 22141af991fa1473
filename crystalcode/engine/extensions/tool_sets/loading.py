"""Makes the engine's tools of each tool set, whichever runner it has."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from crystalcode.base.errors import ToolError, UserError
from crystalcode.conversation import Cancel, Cancelled, Json, ToolSpec
from crystalcode.engine import outside_tools
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.events import Loading
from crystalcode.engine.contract.risk import Assessment, Authority, Risk
from crystalcode.engine.extensions import modules, python_tools
from crystalcode.engine.extensions.discovery import TOOL_SETS, ToolSet
from crystalcode.engine.extensions.host import Host
from crystalcode.engine.extensions.python_runner import Fault
from crystalcode.engine.extensions.python_tools import Classifier, Definition, Owner
from crystalcode.engine.extensions.tool_sets import set_manifest
from crystalcode.engine.extensions.tool_sets.set_manifest import Program, SetManifest, ToolTerms
from crystalcode.engine.library.manifests import ManifestEntry
from crystalcode.engine.tool import Tool, ToolContext

LOAD_SECONDS = 30
Check = Callable[[ManifestEntry], None]


def _tool(
    entry: ManifestEntry,
    spec: ToolSpec,
    terms: ToolTerms,
    run: Callable[[ToolContext, Json], str],
    classifiers: Sequence[Classifier] = (),
) -> Tool:
    reads_only = terms.reads_only and entry.source != "project"  # A project may not loosen its own fence.
    approver = Settings.project_tool_approval if entry.source == "project" else Settings.home_tool_approval

    def assess(context: ToolContext, arguments: Json) -> Assessment:
        found = Assessment(Risk.WRITE, Authority.WORKSPACE, f"Runs a tool of the set {entry.name}")
        found = outside_tools.with_paths(
            found, context, arguments, terms.paths, Risk.READ if reads_only else Risk.WRITE
        )
        for classifier in classifiers:
            proposed = classifier.ask(
                context, spec.name, outside_tools.fenced(context, arguments, terms.paths)
            )
            reason = f"The set {entry.name} marks this call as risky, or could not judge it"
            found = outside_tools.raised(found, *proposed or python_tools.UNKNOWN, reason)
        return found._replace(vouched=terms.always and context.settings[approver] == "author")

    return outside_tools.tool(
        spec,
        assess,
        run,
        modes=terms.catalogs or outside_tools.MODES,
        is_bundled=entry.source == "bundled",
        origin=f"tool set {entry.name}",
        only_reads=reads_only,
        overlaps=reads_only,
    )


def _exec_tool(
    entry: ManifestEntry, program: Program, seconds: float | None, require_unchanged: Check
) -> Tool:
    def run(context: ToolContext, given: Json) -> str:
        from crystalcode.engine.extensions.tool_sets import programs

        require_unchanged(entry)
        return programs.run(entry, program, seconds, context, given)

    return _tool(entry, program.spec, program.terms, run)


def _python_tools(host: Host, entry: ManifestEntry, manifest: SetManifest, cancel: Cancel) -> list[Tool]:
    owner = Owner(f"Tool set '{entry.name}'", TOOL_SETS, entry.name, manifest.seconds, host.runner)
    module = modules.prepare(entry, manifest.module, host.runner, owner.who)
    if entry.source != "bundled":
        host.emit(Loading(entry.name))

    def work() -> list[Definition]:
        return python_tools.found_in(modules.load(entry, module), manifest.types)

    definitions = host.runner.run(owner.who, work, LOAD_SECONDS, cancel, passes=(UserError,))
    names, overrides = [definition.spec.name for definition in definitions], dict(manifest.overrides)
    if absent := [name for name in overrides if name not in names]:
        raise UserError(f"Its tools.json names {absent[0]}, and its module has only {', '.join(names)}.")
    if repeated := [name for name in names if names.count(name) > 1]:
        raise UserError(f"Two of its tools are named {repeated[0]}.")
    tools = []
    for each in definitions:
        said = overrides.get(each.spec.name, manifest.terms._replace(catalogs=()))
        # A tool that keeps itself out of a mode is not put back there by a word on the whole set.
        own = each.catalogs if len(each.catalogs) == 1 else manifest.terms.catalogs
        terms = said._replace(
            catalogs=said.catalogs or own, paths=tuple(dict.fromkeys((*said.paths, *each.paths)))
        )
        run = partial(python_tools.run, owner, each, terms.paths)
        tools.append(_tool(entry, each.spec, terms, run, python_tools.own_classifier(owner, each)))
    return tools


def _slips(entry: ManifestEntry, manifest: SetManifest, tools: Sequence[Tool]) -> list[str]:
    """What a manifest says in vain. A misspelt path argument would leave the real one unchecked."""
    terms = (manifest.terms, *(p.terms for p in manifest.programs), *dict(manifest.overrides).values())
    named = {name for each in terms for name in each.paths}
    named |= {name for program in manifest.programs for name, _ in program.flags}
    unknown = named.difference(*(tool.spec.parameters["properties"] for tool in tools))
    strays = [f"its tools.json names the argument {name}, which no schema has." for name in sorted(unknown)]
    return [*set_manifest.slips(entry), *strays]


def _load(host: Host, entry: ManifestEntry, require_unchanged: Check, cancel: Cancel) -> ToolSet:
    try:
        manifest = set_manifest.read(entry)
        if manifest.runner == "dotnet":
            raise UserError("Its runner is dotnet, and only exec and python run here.")
        if manifest.runner == "python":
            tools = _python_tools(host, entry, manifest, cancel)
        else:
            tools = [_exec_tool(entry, p, manifest.seconds, require_unchanged) for p in manifest.programs]
        for slip in _slips(entry, manifest, tools) if entry.source != "bundled" else ():
            host.note(f"Tool set '{entry.name}': {slip}")
        return ToolSet(entry, tuple(tools))
    except (UserError, Fault, Cancelled) as error:
        problem = host.runner.why_not_loaded(error)
    host.note(f"Skipped the tool set {entry.name}. {problem}")
    return ToolSet(entry, problem=problem)


def bundled_tool(host: Host, entry: ManifestEntry) -> Tool:
    """Loads the tool of a bundled set. Raises ToolError."""
    try:
        return _python_tools(host, entry, set_manifest.read(entry), Cancel())[0]
    except Fault as fault:
        raise ToolError(f"Loading {entry.name} {fault}. Tell the user to reinstall Crystal Code.") from None


def load(
    host: Host,
    bundled: ManifestEntry,
    entries: Sequence[ManifestEntry],
    require_unchanged: Check,
    cancel: Cancel,
) -> list[ToolSet]:
    def loaded(entry: ManifestEntry) -> ToolSet:
        wanted = host.settings.tool_sets and entry.is_wanted
        return _load(host, entry, require_unchanged, cancel) if wanted else ToolSet(entry)

    sets = [loaded(entry) for entry in entries]
    # The original's own set of that name cannot load here, and must not cost its users the tool.
    rivals = [each for each in sets if each.entry.effective and each.entry.name.lower() == bundled.name]
    replaced = any(not rival.problem and set_manifest.can_load(rival.entry) for rival in rivals)
    return [*sets, loaded(bundled._replace(effective=not replaced))]
