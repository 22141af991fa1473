"""Prefix grants: one action with its options, followed by any operands inside the workspace."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable

from crystalcode.engine.contract.risk import Risk
from crystalcode.engine.shell import line
from crystalcode.engine.shell.line import Part
from crystalcode.engine.shell.operands import Operands
from crystalcode.engine.workspace.fence import Fence

# After these, an operand is a program or its text, or a whole tree to lose: a prefix would allow anything.
_OPEN_ENDED = re.compile(
    r"""(\w*sh|python|pypy|ipython|node|nodejs|deno|tsx|ts-node|perl|ruby|irb|php|lua|luajit|r|rscript|julia
    |java|jshell|groovy|scala|swift|ghci?|runghc|erl|elixir|guile|racket|sbcl|osascript|expect|[gmn]?awk|g?sed
    |ed|ex|n?vim?|emacs|gdb|lldb|sqlite|psql|mysql|find|fd|env|xargs|parallel|eval|exec|source|\.|command
    |builtin|trap|alias|export|declare|typeset|local|readonly|set|shopt|unset|let|read|mapfile|readarray|hash
    |enable|test|printf|cd|pushd|popd|nohup|nice|ionice|time|timeout|watch|stdbuf|setsid|setpriv|flock|chroot
    |chrt|taskset|numactl|unshare|nsenter|strace|ltrace|perf|valgrind|script|su|runuser|pkexec|busybox|toybox
    |npx|pnpx|bunx|uvx|pipx|mpirun|mpiexec|srun|sbatch|at|crontab|tmux|screen|systemd-run|xvfb-run|fakeroot
    |ccache|hyperfine|entr|open|xdg-open|rsync|tar|rm|crystal|ld-linux.*
    |timeit|pdb|runpy|cprofile|profile|trace|code|coverage|zipapp|cross-env|concurrently|nodemon)[-.\d]*(\.exe)?""",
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
# What starts a program that it is given by name. That program is then part of the prefix.
_LAUNCHER = re.compile(
    r"(python|pypy)[\d.]* (-[uBIsOq]+ )*-m"
    r"|((uv|poetry|pdm|pipenv|pixi) run|(bundle|pnpm|yarn|npm) exec|npx|pnpx|bunx|uvx)"
    r"( (-[qy]|--(frozen|locked|no-sync|offline|quiet|yes|no-install|all-extras|dev)|--[\w-]+=\S+|--))*"
)
# After these, a word is a thing to act on. After any other command it could be a subcommand or another
# target.
_TAKES_THINGS = re.compile(
    r"py\.?test|unittest|vitest( run)?|jest|mocha|rspec|phpunit|ctest|mypy|pyright|tsc|eslint|prettier"
    r"|black|isort|flake8|pylint|shellcheck|rustfmt|gofmt|gcc|g\+\+|cc|clang"
    r"|touch|mkdir|rmdir|mv|cp|ln|chmod|ls|cat|head|tail|wc|grep|rg"
    r"|git (add|commit|fetch|switch|mv|diff|log|show|status|blame|merge|cherry-pick|revert|apply)"
    r"|ruff (check|format)|(cargo|go|dotnet|mix|bun) (test|build|check|vet|clippy|fmt|bench)"
    r"|(npm|pnpm|yarn) (test|run \S+)|(docker|podman) (ps|images|logs|inspect)|kubectl (get|describe|logs)"
)
# With a further word, even a path, these discard work or reach another branch.
_TAKES_NOTHING = re.compile(r"git (checkout|reset|restore|clean|push|branch|tag|stash)")


def _launched(words: list[str]) -> int:
    """How many words come before the program that is really run."""
    words = [words[0].rpartition("/")[2], *words[1:]]
    lengths = (n for n in range(len(words) - 1, 0, -1) if _LAUNCHER.fullmatch(" ".join(words[:n])))
    length = next(lengths, 0)
    return length and length + _launched(words[length:])


def _least(words: list[str]) -> int | None:
    """How many words it takes at least to say which program does what. None if no number does."""
    program = words[0].rpartition("/")[2].lower()
    if program[:1] == "-" or (
        _OPEN_ENDED.fullmatch(program.partition("@")[0]) and not program.endswith(".sh")
    ):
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


def _action(part: Part, operands: Operands) -> int | None:
    """How many words say what a command does. Options count, since one can change that."""
    start = _launched(part.texts)
    words = [part.texts[start].rpartition("/")[2], *part.texts[start + 1 :]]
    if (least := _least(words)) is None:
        return None
    if _TAKES_NOTHING.fullmatch(" ".join(words[:2])):
        return len(part.words)
    known = next(
        (n for n in (3, 2, 1) if n <= len(words) and _TAKES_THINGS.fullmatch(" ".join(words[:n]))), 0
    )
    telling = (
        n + 1
        for n, word in enumerate(part.words)
        if not (_is_operand(word.text) and (known or operands.is_path(word)))
    )
    return max([start + max(least, known), *telling])


def _covers(prefix: list[str], part: Part, operands: Operands) -> bool:
    own, rest = part.words[: len(prefix)], list(part.words[len(prefix) :])
    return (
        [word.text for word in own] == prefix
        and not (part.outputs or any(word.pattern for word in own))
        and (_action(part, operands) or len(prefix) + 1) <= len(prefix)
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
    candidates = (part.texts[:length] for part in acting[:1] or parts if (length := _action(part, operands)))
    prefix = shlex.join(next(candidates, []))
    return prefix if len(prefix) <= 200 and prefix.isprintable() and cover([prefix], command, fence) else ""
