"""Says which levels of the sandbox this system can give, and what each protects."""

from __future__ import annotations

from crystalcode.base.errors import UserError
from crystalcode.engine.shell.runner import Shell
from crystalcode.engine.shell.sandbox import abi, probe, reach
from crystalcode.engine.workspace.fence import Fence, inside

_METADATA = "changes to modes, owners, times and attributes of files elsewhere"
_GAPS = (
    (abi.SCOPES, "signals to your other processes"),
    (abi.DEVICE_REQUESTS, "control requests to devices in a granted directory"),
)


def require(level: str) -> None:
    """Raises UserError if this system cannot give that level."""
    if level != "off" and (problem := probe.support().problem):
        raise UserError(
            f"The {level} sandbox cannot be had: {problem}. To run commands unconfined, use --sandbox off."
        )


def frozen(shell: Shell, fence: Fence) -> str:
    """Says what a closed path inside a writable folder costs."""
    paths = reach.frozen(shell.sandbox(fence).marks(fence, writes=True))
    names = ", ".join(map(fence.shown, sorted(paths)[:5]))
    return names and f"To protect {names}, nothing can be created, renamed or removed in the folders above."


def kernel_gaps() -> list[str]:
    """What a newer kernel would stop."""
    return [gap for since, gap in _GAPS if probe.support().abi < since]


def _named(fence: Fence, least: reach.Access) -> list[str]:
    granted = [path for path, may in reach.folders(fence).items() if may >= least]
    return [path for path in granted if not any(inside(path, other) for other in granted if other != path)]


def describe(shell: Shell, fence: Fence, level: str) -> list[tuple[str, str]]:
    version, problem = probe.support()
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
        ("Limit", frozen(shell, fence) if writes else ""),
        ("Limit", "No rename or link between folders on this kernel." * (writes and version < abi.MOVES)),
        (
            "Limit",
            "Commands still ask: they run around the data directory." * reach.holds_data_directory(fence),
        ),
        ("Not stopped", "; ".join([_METADATA] * writes + kernel_gaps())),
    ]
    return [row for row in rows if row[1]]
