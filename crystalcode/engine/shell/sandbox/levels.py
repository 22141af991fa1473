"""Chooses what confines a command, and says what that protects on this system."""

from __future__ import annotations

from typing import TYPE_CHECKING

from crystalcode.base.errors import UserError
from crystalcode.engine.config.trust import git_root
from crystalcode.engine.contract.risk import Assessment, Authority, Risk
from crystalcode.engine.shell import hazards, line, prefixes, secret_lines
from crystalcode.engine.shell.line import Part
from crystalcode.engine.shell.operands import Operands
from crystalcode.engine.shell.sandbox import abi, probe, reach
from crystalcode.engine.tools import background, shell
from crystalcode.engine.workspace.fence import Fence, inside

if TYPE_CHECKING:
    from crystalcode.engine.agent.session import Session

_METADATA = "changes to modes, owners, times and attributes of files elsewhere"
_GAPS = (
    (abi.SCOPES, "signals to your other processes"),
    (abi.DEVICE_REQUESTS, "control requests to devices in a granted directory"),
)


def _only_reads(session: Session, parts: list[Part]) -> bool:
    fence = session.fence
    operands = Operands(fence, parts)
    if not (all(map(operands.only_reads, parts)) and operands.are_inside([line.Word(".")], Risk.READ)):
        return False
    if not probe.support().abi:
        return False
    root = git_root(fence.workspace) if any(part.texts[0] == "git" for part in parts) else None
    # Git needs its whole work tree, which must not open the user's home.
    return not (root and root != fence.workspace and session.shell.sandbox(fence).reach.is_broad(root))


def assess(session: Session, command: str, outside: bool) -> Assessment:
    parts = line.parse(command)
    found = _by_level(session, command, parts, outside)
    if session.settings.approval == "full":
        return found
    try:
        screened = secret_lines.screened(command, parts, session.fence, session.shell.environment)
    except secret_lines.Exposed as exposed:
        return session.fence.with_secret(found._replace(prefix=""), str(exposed))
    return found._replace(screened=screened)


def _by_level(session: Session, command: str, parts: list[Part] | None, outside: bool) -> Assessment:
    level, found = session.settings.sandbox, hazards.assess(command)
    if outside and level != "off":
        return found._replace(
            authority=max(found.authority, Authority.OUTSIDE_WORKSPACE),
            reason=f"{found.reason}, outside the sandbox",
            sandbox="outside",
        )
    if parts and _only_reads(session, parts):
        return Assessment(
            Risk.READ, Authority.WORKSPACE, "Only reads", command, sandbox="read-only", is_literal=True
        )
    if level != "off":
        if found.authority == Authority.NETWORK:  # It will find none.
            found = hazards.plain(command)
        found = found._replace(
            reason=f"{found.reason}, in the {level} sandbox",
            contained=not reach.holds_data_directory(session.fence),
        )
    # A name that is no program may be one of the user's functions, and nobody can say what that does.
    if (
        session.settings.approval == "full"
        or not parts
        or not all(session.shell.has_program(part.texts[0]) for part in parts)
    ):
        return found._replace(sandbox=level)
    return found._replace(
        sandbox=level, is_literal=True, prefix=prefixes.offer(command, session.fence) * found.ordinary
    )


def choose(session: Session, level: str) -> None:
    """Raises UserError if it cannot be had. The way out is offered only while there is a sandbox."""
    if level != "off" and (problem := probe.support().problem):
        raise UserError(
            f"The {level} sandbox cannot be had: {problem}. To run commands unconfined, use --sandbox off."
        )
    for tool in (shell.TOOLS[0], background.TOOLS[0]):
        session.registry.add_tool(tool if level == "off" else shell.with_a_way_out(tool))
    session.refresh()


def frozen(session: Session) -> str:
    """What a closed path inside a writable folder costs."""
    fence = session.fence
    paths = reach.frozen(session.shell.sandbox(fence).marks(fence, writes=True))
    names = ", ".join(map(fence.shown, sorted(paths)[:5]))
    return names and f"To protect {names}, nothing can be created, renamed or removed in the folders above."


def kernel_gaps() -> list[str]:
    """What a newer kernel would stop."""
    return [gap for since, gap in _GAPS if probe.support().abi < since]


def _named(fence: Fence, least: reach.Access) -> list[str]:
    granted = [path for path, may in reach.folders(fence).items() if may >= least]
    return [path for path in granted if not any(inside(path, other) for other in granted if other != path)]


def describe(session: Session) -> list[tuple[str, str]]:
    level, fence, (version, problem) = session.settings.sandbox, session.fence, probe.support()
    if level == "off":
        reading = f"ask first, because {problem}" if problem else "run unasked, under the read-only sandbox"
        return [("Commands", "run with your rights"), ("Reading lines", reading)]
    writes = level == "workspace"
    own_sockets = writes and version >= abi.SOCKET_FILES
    writable = (
        [*_named(fence, reach.Access.WRITE), "a private TMPDIR"] if writes else ["only a private TMPDIR"]
    )
    readable = ["everything"] if writes else [*_named(fence, reach.Access.READ), "system directories"]
    rows = [
        ("Enforced by", f"Landlock ABI {version} and seccomp"),
        ("Writes", ", ".join(writable)),
        ("Reads", f"{', '.join(readable)}, except credential paths and the data directory"),
        ("Network", "none; Unix sockets only within one command" if own_sockets else "none; no Unix sockets"),
        ("Taken back", "changes to .git/config, .git/hooks and .crystal/ that you do not approve" * writes),
        ("Limit", frozen(session) if writes else ""),
        ("Limit", "No rename or link between folders on this kernel." * (writes and version < abi.MOVES)),
        (
            "Limit",
            "Commands still ask: they run around the data directory." * reach.holds_data_directory(fence),
        ),
        ("Not stopped", "; ".join([_METADATA] * writes + kernel_gaps())),
    ]
    return [row for row in rows if row[1]]
