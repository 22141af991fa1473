"""Prefix grants: a command with its options, followed by any operands inside the workspace."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable

from crystalcode.engine.approvals import line
from crystalcode.engine.approvals.fence import Fence
from crystalcode.engine.approvals.line import Part
from crystalcode.engine.approvals.operands import Operands
from crystalcode.engine.approvals.risk import Risk

# After these, an operand is a program or its text, or a whole tree to lose: a prefix would allow anything.
_OPEN_ENDED = re.compile(
    r"""(\w*sh|python|pypy|ipython|node|nodejs|deno|tsx|ts-node|perl|ruby|irb|php|lua|luajit|r|rscript|julia
    |java|jshell|groovy|scala|swift|ghci?|runghc|erl|elixir|guile|racket|sbcl|osascript|expect|[gmn]?awk|g?sed
    |ed|ex|n?vim?|emacs|gdb|lldb|sqlite|psql|mysql|find|fd|env|xargs|parallel|eval|exec|source|\.|command
    |builtin|trap|alias|export|declare|typeset|local|readonly|set|shopt|unset|let|read|mapfile|readarray|hash
    |enable|test|printf|cd|pushd|popd|nohup|nice|ionice|time|timeout|watch|stdbuf|setsid|setpriv|flock|chroot
    |chrt|taskset|numactl|unshare|nsenter|strace|ltrace|perf|valgrind|script|su|runuser|pkexec|busybox|toybox
    |npx|pnpx|bunx|uvx|pipx|mpirun|mpiexec|srun|sbatch|at|crontab|tmux|screen|systemd-run|xvfb-run|fakeroot
    |ccache|hyperfine|entr|open|xdg-open|rsync|tar|rm|crystal|ld-linux.*)[-.\d]*(\.exe)?""",
    re.X,
)
_WITH_VERBS = re.compile(
    r"git|gh|hg|svn|jj|g?make|just|task|rake|ninja|npm|pnpm|yarn|bun|cargo|rustup|go|uv|pip[\d.]*|poetry|pdm"
    r"|hatch|pipenv|pixi|conda|(micro)?mamba|bundle|gem|composer|dotnet|mvnw?|gradlew?|bazel|mix|stack|cabal"
    r"|docker(-compose)?|podman|kubectl|helm|terraform|apt(-get)?|dnf|brew|nix|mise|direnv|systemctl|ruff"
)
_OPEN_VERBS = re.compile(
    r"run|exec|x|dlx|shell|env|eval|tool|develop|compose|container|config|bisect|submodule|rebase|filter-branch"
    r"|difftool|mergetool|for-each-repo|api|alias|node|workspaces?"
)
_RUNS_SCRIPTS = ("npm", "pnpm", "yarn")  # Their `run` takes the name of one of the project's scripts.


def _stem(words: list[str]) -> int | None:
    """How many words it takes to say what a command does."""
    program = words[0].rpartition("/")[2].lower()
    if _OPEN_ENDED.fullmatch(program) and not program.endswith(".sh"):
        return None
    if not _WITH_VERBS.fullmatch(program):
        return 1
    length = 3 if program == "gh" or (program in _RUNS_SCRIPTS and words[1:2] == ["run"]) else 2
    verbs = words[1:length]
    if len(words) < length or not all(re.fullmatch(r"\w[\w:.-]*", verb) for verb in verbs):
        return None
    return None if _OPEN_VERBS.fullmatch(verbs[-1]) or verbs[0] == "api" else length


def _is_operand(word: str) -> bool:
    return not re.match(r"[-+@:]|[\w.]+[:+?!]*=", word)


def _prefix(part: Part) -> list[str] | None:
    words = part.texts
    if (stem := _stem(words)) is None:
        return None
    length = max([stem, *(n + 1 for n, word in enumerate(words) if not _is_operand(word))])
    return words[:length]


def _covers(prefix: list[str], part: Part, operands: Operands) -> bool:
    """Options count: one that was not granted can change what a command does."""
    own, rest = part.words[: len(prefix)], list(part.words[len(prefix) :])
    return (
        [word.text for word in own] == prefix
        and not (part.outputs or any(word.pattern for word in own))
        and (_stem(part.texts) or len(prefix) + 1) <= len(prefix)
        and all(_is_operand(word.text) for word in rest)
        and operands.are_inside(rest, Risk.WRITE)
        and operands.are_inside([*map(line.Word, part.inputs)], Risk.READ)
    )


def cover(prefixes: Iterable[str], command: str, fence: Fence) -> bool:
    """Every part is granted or only reads, and at least one is granted."""
    granted = [found[0].texts for prefix in prefixes if (found := line.parse(prefix)) and not found[1:]]
    if not (granted and (parts := line.parse(command))):
        return False
    operands = Operands(fence, parts)
    others = [part for part in parts if not any(_covers(prefix, part, operands) for prefix in granted)]
    return len(others) < len(parts) and all(map(operands.only_reads, others))


def offer(command: str, fence: Fence) -> str:
    """The one prefix that would cover the whole line; empty if there is none."""
    parts = line.parse(command) or []
    operands = Operands(fence, parts)
    acting = [part for part in parts if not operands.only_reads(part)]
    candidates = filter(None, map(_prefix, acting[:1] or parts))
    prefix = shlex.join(next(candidates, []))
    return prefix if len(prefix) <= 200 and prefix.isprintable() and cover([prefix], command, fence) else ""
