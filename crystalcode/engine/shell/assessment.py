"""Judges a shell line: its risk, and what confines it when it runs."""

from __future__ import annotations

from crystalcode.engine.config.settings import Settings
from crystalcode.engine.config.trust import git_root
from crystalcode.engine.contract.risk import Assessment, Authority, Risk
from crystalcode.engine.shell import hazards, line, prefixes, secret_lines
from crystalcode.engine.shell.line import Part
from crystalcode.engine.shell.operands import Operands
from crystalcode.engine.shell.runner import Shell
from crystalcode.engine.shell.sandbox import probe, reach
from crystalcode.engine.workspace.fence import Fence


def _only_reads(shell: Shell, fence: Fence, parts: list[Part]) -> bool:
    operands = Operands(fence, parts)
    if not (all(map(operands.only_reads, parts)) and operands.are_inside([line.Word(".")], Risk.READ)):
        return False
    if not probe.support().abi:
        return False
    root = git_root(fence.workspace) if any(part.texts[0] == "git" for part in parts) else None
    # Git needs its whole work tree, which must not open the user's home.
    return not (root and root != fence.workspace and shell.sandbox(fence).reach.is_broad(root))


def assess(shell: Shell, fence: Fence, settings: Settings, command: str, outside: bool) -> Assessment:
    parts = line.parse(command)
    found = _by_level(shell, fence, settings, command, parts, outside)
    if settings.approval == "full":
        return found
    try:
        screened = secret_lines.screened(command, parts, fence, shell.environment)
    except secret_lines.Exposed as exposed:
        return fence.with_secret(found._replace(prefix=""), str(exposed))
    return found._replace(screened=screened)


def _by_level(
    shell: Shell, fence: Fence, settings: Settings, command: str, parts: list[Part] | None, outside: bool
) -> Assessment:
    level, found = settings.sandbox, hazards.assess(command)
    if outside and level != "off":
        return found._replace(
            authority=max(found.authority, Authority.OUTSIDE_WORKSPACE),
            reason=f"{found.reason}, outside the sandbox",
            sandbox="outside",
        )
    if parts and _only_reads(shell, fence, parts):
        return Assessment(
            Risk.READ, Authority.WORKSPACE, "Only reads", command, sandbox="read-only", is_literal=True
        )
    if level != "off":
        if found.authority == Authority.NETWORK:  # It will find none.
            found = hazards.plain(command)
        found = found._replace(
            reason=f"{found.reason}, in the {level} sandbox",
            contained=not reach.holds_data_directory(fence),
        )
    # A name that is no program may be one of the user's functions, and nobody can say what that does.
    if (
        settings.approval == "full"
        or not parts
        or not all(shell.has_program(part.texts[0]) for part in parts)
    ):
        return found._replace(sandbox=level)
    return found._replace(
        sandbox=level, is_literal=True, prefix=prefixes.offer(command, fence) * found.ordinary
    )
