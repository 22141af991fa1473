"""Flags shell commands that deserve a closer look. It can only raise a command's risk, never clear it."""

from __future__ import annotations

import re
from collections.abc import Callable

from crystalcode.engine.contract.risk import Assessment, Authority, Risk

_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "fish"}
_Test = Callable[[list[list[str]]], bool]


def _parts(command: str) -> list[list[str]]:
    """The words of each simple command. Quotes are dropped, so quoted commands are judged too."""
    bare = re.sub(r"\\\n|[\"'\\]", "", command).replace("${HOME}", "$HOME").replace("||", ";")
    return [part.split() for part in re.split(r"[;&\n(){}`]|(?=\|)", bare.replace("|", "| "))]


def _after(words: list[str], *programs: str) -> list[str] | None:
    for index, word in enumerate(words):
        name = word.rpartition("/")[2]
        if ("mkfs" if name.startswith("mkfs.") else name) in programs:
            return words[index + 1 :]
    return None


def _runs(*programs: str, having: Callable[[list[str]], bool] = lambda _: True) -> _Test:
    return lambda parts: any((rest := _after(p, *programs)) is not None and having(rest) for p in parts)


def _has_flag(words: list[str], letters: str, long: str) -> bool:
    short = "".join(word for word in words if word.startswith("-") and not word.startswith("--"))
    return any(letter in short for letter in letters) or any(word.startswith(long) for word in words)


def _wipes(words: list[str]) -> bool:
    operands = re.sub(r"[<>]+ *\S+", "", " ".join(words)).split()  # Without redirections.
    rooted = any(word.startswith(("/", "~", "$HOME")) for word in operands)
    return rooted and _has_flag(words, "rR", "--recursive") and _has_flag(words, "f", "--force")


def _force_pushes(words: list[str]) -> bool:
    rest = _after(words, "push") or []
    return _has_flag(rest, "f", "--force") or any(word.startswith("+") for word in rest)


def _pipes_download_to_shell(parts: list[list[str]]) -> bool:
    piped = [part for part in parts if part[:1] == ["|"]]
    return _runs("curl", "wget")(parts) and _runs(*_SHELLS)(piped)


def _names_credentials(parts: list[list[str]]) -> bool:
    pattern = r"(?<![\w.])\.(ssh|gnupg)\b|\.crystal/(credentials\.json|mcp-sign-ins)"
    return any(re.search(pattern, " ".join(part).lower()) for part in parts)


_FORBIDDEN = (Risk.FORBIDDEN, Authority.PRIVILEGED_ESCALATION)
_PRIVILEGED = (Risk.PRIVILEGED, Authority.PRIVILEGED_ESCALATION)
_RULES: tuple[tuple[_Test, tuple[Risk, Authority], str], ...] = (
    (_runs("sudo", "doas"), _FORBIDDEN, "Runs as another user"),
    (_runs("rm", having=_wipes), _FORBIDDEN, "Removes a tree by an absolute or home path"),
    (_pipes_download_to_shell, _FORBIDDEN, "Pipes a download into a shell"),
    (_runs("git", having=_force_pushes), _FORBIDDEN, "Overwrites remote history"),
    (_names_credentials, _FORBIDDEN, "Names a credential path"),
    (_runs("chmod", having=lambda w: "777" in w or "0777" in w), _PRIVILEGED, "Opens files to everyone"),
    (
        _runs("kill", having=lambda w: bool({"-9", "-KILL", "-SIGKILL", "KILL"} & {*w})),
        _PRIVILEGED,
        "Kills a process",
    ),
    (_runs("chown", "mkfs", "dd", "shutdown", "reboot"), _PRIVILEGED, "Changes the system"),
    (_runs("curl", "wget", "ssh", "scp", "nc", "nmap"), (Risk.WRITE, Authority.NETWORK), "Uses the network"),
)


def assess(command: str) -> Assessment:
    parts = _parts(command)
    for test, verdict, reason in _RULES:
        if test(parts):
            return Assessment(*verdict, reason, command)
    return plain(command)


def plain(command: str) -> Assessment:
    return Assessment(Risk.WRITE, Authority.WORKSPACE, "Runs a shell command", command)
