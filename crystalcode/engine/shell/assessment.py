"""Judges a shell line: its risk, and what confines it when it runs."""

from __future__ import annotations

import os

from crystalcode.base.record import Record
from crystalcode.base.repository import git_root
from crystalcode.base.wording import one_line
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.risk import Assessment, Authority, Risk
from crystalcode.engine.shell import hazards, line, prefixes, secret_lines
from crystalcode.engine.shell.line import Part
from crystalcode.engine.shell.operands import Operands
from crystalcode.engine.shell.runner import Shell, program_on_path
from crystalcode.engine.shell.sandbox import probe, reach
from crystalcode.engine.workspace.fence import Fence, inside
from crystalcode.engine.workspace.secrets import files


class Asked(Record):
    """A command, with what its call wants of the sandbox."""

    command: str
    outside: bool = False
    port: int = 0  # One that the user's browser is to reach.
    needs_more: str = ""  # What it was refused when it was taken for reading.
    is_task: bool = False  # It could not be run again if it needed more, and it may be typed into.


def _only_reads(shell: Shell, fence: Fence, parts: list[Part]) -> bool:
    operands = Operands(fence, parts)
    if not (all(map(operands.only_reads, parts)) and operands.are_inside([line.Word(".")], Risk.READ)):
        return False
    if not probe.support().abi:
        return _needs_no_sandbox(shell, fence, parts)
    root = git_root(fence.workspace) if any(part.texts[0] == "git" for part in parts) else None
    # Git needs its whole work tree, which must not open the user's home.
    return not (root and root != fence.workspace and shell.sandbox(fence).reach.is_broad(root))


def _needs_no_sandbox(shell: Shell, fence: Fence, parts: list[Part]) -> bool:
    """Whether these are the system's own readers, and not programs that the agent could have written."""
    from crystalcode.engine.shell.plain_readers import is_plain

    found = [shell.program, *filter(None, (program_on_path(part.texts[0]) for part in parts))]
    paths = {*found, *map(os.path.realpath, found)}
    is_planted = any(inside(path, folder) for path in paths for folder in reach.folders(fence))
    return not is_planted and all(is_plain(part.texts) for part in parts)


def assess(shell: Shell, fence: Fence, settings: Settings, asked: Asked) -> Assessment:
    parts = line.parse(asked.command)
    found = _by_level(shell, fence, settings, asked, parts)
    if asked.needs_more:
        found = found._replace(reason=f"{found.reason}. Run as a reading line, it failed: {asked.needs_more}")
    if settings.approval == "full":
        return found
    try:
        screened = secret_lines.screened(asked.command, parts, fence, shell.environment)
    except secret_lines.Exposed as exposed:
        return fence.with_secret(found._replace(prefix=""), str(exposed))
    return found._replace(screened=screened)


def _by_level(
    shell: Shell, fence: Fence, settings: Settings, asked: Asked, parts: list[Part] | None
) -> Assessment:
    command, level, found = asked.command, settings.sandbox, hazards.assess(asked.command)
    if level != "off" and ((problem := probe.support().problem) or asked.outside):
        return found._replace(
            authority=max(found.authority, Authority.OUTSIDE_WORKSPACE),
            reason=f"{found.reason}, outside the sandbox"
            + f", which cannot be had: {problem}" * bool(problem),
            sandbox="outside",
            must_ask=bool(problem),
        )
    if parts and not (asked.needs_more or asked.is_task) and _only_reads(shell, fence, parts):
        level = "read-only" if probe.support().abi else "off"
        return Assessment(
            Risk.READ, Authority.WORKSPACE, "Only reads", command, sandbox=level, is_literal=True
        )
    if level != "off":
        network = settings.sandbox_network
        if found.authority == Authority.NETWORK and not network:  # It will find none.
            found = hazards.plain(command)
        found = found._replace(
            reason=f"{found.reason}, in the {level} sandbox" + " with the network open" * network,
            contained=not reach.holds_data_directory(fence),
            network=network,
        )
        if asked.port and not network:
            return _serving(shell, fence, found._replace(sandbox=level), asked.port)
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


def of_typing(shell: Shell, fence: Fence, settings: Settings, task: Assessment, keys: str) -> Assessment:
    """Judges keys as a command in the task's own confinement, since the program may well be a shell."""
    found = hazards.assess(keys)
    if found.authority == Authority.NETWORK and task.is_confined and not task.network:
        found = hazards.plain(keys)
    has_left = settings.sandbox != "off" and not task.is_confined
    found = found._replace(
        authority=max(found.authority, Authority.OUTSIDE_WORKSPACE if has_left else Authority.WORKSPACE),
        reason=f"Types into {one_line(task.fingerprint, 80)}"
        + f". {found.reason}" * (found.risk > Risk.WRITE)
        + ", outside the sandbox" * has_left,
        fingerprint=f"{task.fingerprint}\n{keys}",
        sandbox="outside" if has_left else task.sandbox if task.is_confined else "off",
        network=task.network,
        is_typing=True,
        contained=task.contained and task.ordinary,
    )
    try:
        screened = secret_lines.screened(keys, line.parse(keys), fence, shell.environment)
    except secret_lines.Exposed as exposed:
        return fence.with_secret(found, str(exposed))
    # Typed keys cannot be changed to pass over a file, and the program may be in any folder.
    names = (*(screened.left_out if screened else ()), *filter(files.has_secret_name, keys.split()))
    return fence.with_secret(found, next(iter(names), ""))


def _serving(shell: Shell, fence: Fence, found: Assessment, port: int) -> Assessment:
    """Assesses opening a port. With no loopback of its own, a server must be given the real network."""
    is_relayed = found.sandbox == "workspace" and shell.sandbox(fence).helper(fence, network=False)
    opens = f"Opens localhost:{port} on this machine to a server"
    return found._replace(
        authority=max(found.authority, Authority.NETWORK),
        reason=f"{opens}{'' if is_relayed else ', and the whole network with it'}. {found.reason}",
        must_ask=True,
        port=port,
        network=not is_relayed,
    )
