"""Says which levels of the sandbox this system can give, and what each protects."""

from __future__ import annotations

import os

from crystalcode.base.errors import UserError
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.shell.runner import Shell
from crystalcode.engine.shell.sandbox import abi, probe, reach
from crystalcode.engine.shell.sandbox.marks import Access, frozen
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


def kernel_gaps() -> list[str]:
    """What a newer kernel would stop."""
    return [gap for since, gap in _GAPS if probe.support().abi < since]


def missing_namespaces() -> str:
    """Tries the helper, and says why there can be none. Empty if there can."""
    from crystalcode.engine.shell.sandbox import helper_client

    try:
        helper_client.Helper(probe.support().abi, True, True, os.environ).close()
    except OSError as error:
        return helper_client.why_not(error)
    return ""


def _named(fence: Fence, least: Access) -> list[str]:
    granted = [path for path, may in reach.folders(fence).items() if may >= least]
    return [path for path in granted if not any(inside(path, other) for other in granted if other != path)]


def describe(shell: Shell, fence: Fence, settings: Settings) -> list[tuple[str, str]]:
    (version, problem), network = probe.support(), settings.sandbox_network
    if settings.sandbox == "off" or problem:
        commands = (
            "run with your rights" if settings.sandbox == "off" else f"all ask first, because {problem}"
        )
        reading = f"ask first, but for the plainest, because {problem}"
        rows = [
            ("Commands", commands),
            ("Reading lines", reading if problem else "run without asking, under the read-only sandbox"),
        ]
        return rows if settings.sandbox == "off" else rows[:1]
    sandbox, writes = shell.sandbox(fence), settings.sandbox == "workspace"
    has_namespaces = writes and bool(sandbox.helper(fence, network))
    repository = sandbox.reach.repository(fence)
    writable = [
        *_named(fence, Access.WRITE),
        *([repository.common] if repository else ()),
        "a private TMPDIR",
    ]
    readable = ["everything"] if writes else [*_named(fence, Access.READ), "system directories"]
    shut = ", ".join(map(fence.shown, sorted(frozen(sandbox.marks(fence, writes)))[:5]))
    among = "the session's commands" if has_namespaces else "the processes of one command"
    missing = "a loopback, " * (not network) + "pseudo-terminals and shared memory"
    rows = [
        ("Enforced by", "namespaces, " * has_namespaces + f"Landlock ABI {version} and seccomp"),
        ("Writes", ", ".join(writable) if writes else "only a private TMPDIR"),
        ("Reads", f"{', '.join(readable)}, except credential paths and the data directory"),
        ("Network", "open" if network else "only a loopback of its own" if has_namespaces else "none"),
        ("Unix sockets", f"only among {among}" if writes and version >= abi.SOCKET_FILES else "only pairs"),
        ("Its own", "pseudo-terminals and shared memory" * has_namespaces),
        ("Missing", f"{missing}, because {sandbox.no_namespaces}" * (writes and not has_namespaces)),
        ("Taken back", "changes to .git/config, .git/hooks and .crystal/ that you do not approve" * writes),
        (
            "Limit",
            shut and f"To protect {shut}, nothing can be created, renamed or removed in the folders above.",
        ),
        ("Limit", "No rename or link between folders on this kernel." * (writes and version < abi.MOVES)),
        (
            "Limit",
            "Commands still ask: they run around the data directory." * reach.holds_data_directory(fence),
        ),
        ("Not stopped", "; ".join([_METADATA] * writes + kernel_gaps())),
    ]
    return [row for row in rows if row[1]]
