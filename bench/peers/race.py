"""Has the programs take turns at each trial. A process of its own, since it ends all its descendants."""

from __future__ import annotations

import json
import re
import signal
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from statistics import median
from typing import NamedTuple

from bench.figures import staged
from bench.peers import at_work, isolation, processes, trials
from bench.peers.console import Failed
from bench.peers.entrant import Entrant
from bench.peers.programs import OURS, PROGRAMS
from bench.peers.trials import Plan, Readings
from tests.support.product import ROOT

Trial = Callable[[Entrant, Plan], Readings]

_CONTROLS = re.compile(r"\x1b\[[0-?]*[ -~]|[\x00-\x09\x0b-\x1f\x7f-\x9f]")


class Results(NamedTuple):
    """Each by the program's name. One that failed has no medians."""

    versions: dict[str, str]
    medians: dict[str, Readings]
    failures: dict[str, str]


def run(executables: dict[str, str], plan: Plan, launcher: Sequence[str]) -> Results:
    command = [*launcher, sys.executable, "-c", f"import {__name__} as race; race.main()"]
    # `subprocess.run` would kill it on Ctrl+C, before it had cleared up.
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=ROOT) as process:
        answer, _ = process.communicate(json.dumps([executables, plan]).encode())
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Results(*json.loads(answer))


def main() -> None:
    executables, plan = json.load(sys.stdin)
    if set(executables) - {OURS}:
        try:
            isolation.open_loopback()
        except isolation.NotIsolated as reason:
            sys.exit(f"No peer was started: {reason}.")
    processes.adopt_orphans()
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    with ExitStack() as stack:
        entrants = {
            name: Entrant(PROGRAMS[name], executable, stack.enter_context(staged()))
            for name, executable in executables.items()
        }
        print(json.dumps(_race(entrants, Plan(*plan))))


def _race(entrants: dict[str, Entrant], plan: Plan) -> Results:
    results = Results({}, {}, {})
    samples: dict[str, dict[str, list[float]]] = {name: defaultdict(list) for name in entrants}
    for name, entrant in entrants.items():
        with _noting_failure(name, results):
            results.versions[name] = trials.version(entrant)
            # Not counted: a first conversation makes databases, and Codex copies itself into its home.
            trials.one_reply(entrant, plan)
            trials.conversation(entrant, plan._replace(sections=1, idle_seconds=0))
    for name, trial in turns(list(entrants), plan):
        if name not in results.failures:
            with _noting_failure(name, results):
                for key, value in trial(entrants[name], plan).items():
                    samples[name][key].append(value)
    for name, readings in samples.items():
        if name not in results.failures:
            results.medians[name] = {key: median(values) for key, values in readings.items()}
    return results


def turns(names: list[str], plan: Plan) -> Iterator[tuple[str, Trial]]:
    """Everyone does a trial before anyone repeats it, and who goes first moves on each time."""
    for trial, count in (
        (trials.launch, plan.short_turns),
        (trials.one_reply, plan.short_turns),
        (trials.tool_rounds, plan.long_turns),
        (trials.conversation, plan.long_turns),
        (at_work.large_repository, plan.long_turns),
        (at_work.long_history, plan.long_turns),
        (at_work.distant_provider, plan.long_turns),
    ):
        for turn in range(count):
            first = turn % len(names)
            for name in names[first:] + names[:first]:
                yield name, trial


@contextmanager
def _noting_failure(name: str, results: Results) -> Iterator[None]:
    try:
        yield
    except (Failed, OSError) as failure:
        results.failures[name] = _CONTROLS.sub("", str(failure)).strip()
