"""Reads Git's configuration as Git does: its files in their order, and the files that they include."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import count

from crystalcode.base import repository

# A name such as `core.excludesfile`, in lower case but for its subsection, and the value.
Setting = tuple[str, str]
# Whether the condition of an `includeIf` holds, given the file that it is in.
Holds = Callable[[str, str], bool]
_MAX_INCLUDES = 50  # Files can include each other.
_SYSTEM_FILE = "/etc/gitconfig"
_STATEMENT = (
    r'\[(?P<section>[\w.-]+)(?:[ \t]+"(?P<subsection>(?:[^"\\\n]|\\.)*)")?\]'
    r'|(?P<name>[A-Za-z][\w-]*)[ \t]*(?:=(?P<value>(?:[^"\\\n#;]|\\[\s\S]|"(?:[^"\\\n]|\\[\s\S])*"?)*))?'
    r"|[#;].*"
)
_ESCAPES = {"n": "\n", "t": "\t", "b": "\b", "\n": ""}


def _unquoted(written: str) -> str:
    return re.sub(r'(?s)\\(.)|"', lambda found: _ESCAPES.get(found[1], found[1] or ""), written.strip())


def parse(config: bytes) -> Iterator[Setting]:
    """The settings of one file. What Git would stop at is passed over."""
    section = ""
    for found in re.finditer(_STATEMENT, os.fsdecode(config).replace("\r\n", "\n").replace("\0", "")):
        if found["section"]:
            section = f"{found['section'].lower()}."
            section += re.sub(r"\\(.)", r"\1", f"{found['subsection']}.") if found["subsection"] else ""
        elif found["name"]:
            yield section + found["name"].lower(), _unquoted(found["value"] or "")


def _path(value: str, base: str, environment: Mapping[str, str]) -> str:
    is_at_home = value.startswith("~/")
    return os.path.join(base, _home(environment) + value[1:] if is_at_home else os.path.expanduser(value))


def _home(environment: Mapping[str, str]) -> str:
    return environment.get("HOME", "/")


def _user_file(name: str, environment: Mapping[str, str]) -> str:
    return os.path.join(environment.get("XDG_CONFIG_HOME") or f"{_home(environment)}/.config", "git", name)


def _user_configs(environment: Mapping[str, str]) -> list[str]:
    if "GIT_CONFIG_GLOBAL" in environment:
        return [environment["GIT_CONFIG_GLOBAL"]]
    return [_user_file("config", environment), f"{_home(environment)}/.gitconfig"]


def _settings(configs: Iterable[str], environment: Mapping[str, str], holds: Holds) -> list[Setting]:
    """The settings of these files, in order. Each included file is there as an `include.path`, in full."""
    includes = count()

    def read(config: str) -> Iterator[Setting]:
        for name, value in parse(repository.contents(config)):
            if not (include := re.fullmatch(r"include(?:if\.(.+))?\.path", name)):
                yield name, value
            elif (not include[1] or holds(include[1], config)) and next(includes) < _MAX_INCLUDES:
                yield "include.path", (path := _path(value, os.path.dirname(config), environment))
                yield from read(path)

    return [setting for config in configs for setting in read(config)]


def user_files(environment: Mapping[str, str]) -> tuple[list[str], list[str], list[str]]:
    """The files that may hold the user's configuration, ignore rules and attributes, in any repository."""
    configs = _user_configs(environment)
    settings = _settings(configs, environment, lambda condition, config: True)

    def named(wanted: str) -> list[str]:
        return [_path(value, _home(environment), environment) for name, value in settings if name == wanted]

    return (
        [*configs, *named("include.path")],
        [_user_file("ignore", environment), *named("core.excludesfile")],
        [_user_file("attributes", environment), *named("core.attributesfile")],
    )


def _fits(glob: str, subject: str, flags: int = 0) -> bool:
    from crystalcode.engine.workspace import globs

    try:
        pattern = globs.translate(f"/{glob}**" if glob.endswith("/") else f"/{glob}")
        return re.fullmatch(pattern, subject, flags) is not None
    except re.error:
        return False


def _conditions(root: str, environment: Mapping[str, str]) -> Holds:
    own, common = repository.directories(root)

    def holds(condition: str, config: str) -> bool:
        kind, _, glob = condition.partition(":")
        if kind in ("gitdir", "gitdir/i"):
            if glob.startswith(("~/", "./")):
                base = _home(environment) if glob[0] == "~" else os.path.dirname(os.path.realpath(config))
                glob = os.path.realpath(base).rstrip("/") + glob[1:]
            return _fits(glob if glob.startswith("/") else f"**/{glob}", own, re.I * (kind != "gitdir"))
        if condition.startswith(prefix := "hasconfig:remote.*.url:"):
            settings = parse(repository.contents(f"{common}/config"))
            urls = (value for name, value in settings if re.fullmatch(r"remote\..+\.url", name))
            return any(_fits(condition.removeprefix(prefix), url) for url in urls)
        return kind == "onbranch" and _fits(glob, repository.branch(root))

    return holds


def _is_on(value: str) -> bool:
    return value.lower() in ("true", "yes", "on", "1")


def excludes_file(root: str, environment: Mapping[str, str]) -> str:
    """The one file of global ignore rules that holds in a work tree. It may not exist."""
    own, common = repository.directories(root)
    has_system = not _is_on(environment.get("GIT_CONFIG_NOSYSTEM", ""))
    configs = [environment.get("GIT_CONFIG_SYSTEM", _SYSTEM_FILE)] * has_system
    configs += [*_user_configs(environment), f"{common}/config"]
    holds = _conditions(root, environment)
    settings = dict(_settings(configs, environment, holds))
    if _is_on(settings.get("extensions.worktreeconfig", "")):
        settings.update(_settings([f"{own}/config.worktree"], environment, holds))
    given = environment.get("GIT_CONFIG_COUNT", "")
    for number in range(min(int(given), len(environment)) if given.isdecimal() else 0):
        name = environment.get(f"GIT_CONFIG_KEY_{number}", "").lower()
        settings[name] = environment.get(f"GIT_CONFIG_VALUE_{number}", "")
    return _path(settings.get("core.excludesfile", _user_file("ignore", environment)), root, environment)
