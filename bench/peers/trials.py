"""The scripted work. Each trial checks that it was really done, and gives its readings by name."""

from __future__ import annotations

import re
import time
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from bench.peers import processes
from bench.peers.console import Console, Failed
from bench.peers.entrant import Entrant
from tests.support.dialects import Say, call

Readings = dict[str, float]

_PROBE = b"Q"  # Two in a row are on no program's first screen.
_PROBE_BACKOFF = 1.03  # Keeps a slow starter's composer from overflowing.
_DELTA_CHARACTERS = 16
_DELTA_SECONDS = 0.005
_LAST_WORD = "FINISHED"
_SECTION = """## Queue {n}

Jobs in queue {n} wait in a **binary heap** ordered by deadline, and `next_due` looks only at its top,
which keeps a tick cheap even when many thousands of them have been put off until tomorrow.

- wake worker {n} when a job is due
- put a failed job back with a delay

```python
def next_due_{n}(heap, now=0.0):
    if heap and heap[0].deadline <= now:
        return heappop(heap).run("due")
```

"""


class Plan(NamedTuple):
    """How much work there is."""

    short_turns: int = 9
    long_turns: int = 3
    rounds: int = 20
    sections: int = 36
    prompt: str = "walk me through the job queues"
    key_seconds: float = 0.1
    settle_seconds: float = 2
    idle_seconds: float = 3
    files: int = 20_000
    history_bytes: int = 800_000
    thinking_seconds: float = 0.5  # Before each reply at work. A program may use the time.


def version(entrant: Entrant) -> str:
    found = re.search(r"\d+(\.\d+)+", entrant.command("--version")[0])
    return found[0] if found else "(unknown version)"


def launch(entrant: Entrant, plan: Plan) -> Readings:
    with entrant.console() as console:
        shown, _ = type_until_seen(console)
        return {"typable": 1000 * (shown - console.launched)}


def one_reply(entrant: Entrant, plan: Plan) -> Readings:
    entrant.expect(Say(_LAST_WORD))
    printed, seconds = entrant.run("answer in one word")
    if _LAST_WORD not in printed:
        raise Failed(f"it did not print the reply, but:\n{printed}")
    return {"run": 1000 * seconds, "request": len(entrant.requests[0].data)}


def tool_rounds(entrant: Entrant, plan: Plan) -> Readings:
    if not entrant.program.shell:
        return {}
    tool, argument, others = entrant.program.shell
    # The sum is in no request unless a shell worked it out.
    lines = [f"echo sum=$((1000 + {n}))" for n in range(plan.rounds)]
    entrant.expect(*(call(tool, **{argument: line}, **others) for line in lines), Say(_LAST_WORD))
    entrant.run("add these up")
    history = entrant.requests[-1].text if entrant.requests else ""
    if not all(f"sum={1000 + n}" in history for n in range(plan.rounds)):
        raise Failed(f"it did not run the calls to its tool `{tool}`.")
    return {"round": 1000 * median(b.arrived - a.arrived for a, b in pairwise(entrant.requests))}


def conversation(entrant: Entrant, plan: Plan) -> Readings:
    with entrant.console() as console:
        _, letters = type_until_seen(console)
        console.watch(plan.settle_seconds)
        console.send(b"\x7f" * letters)
        console.watch(plan.settle_seconds)
        return _keys(console, plan) | _stream(entrant, console, plan) | _idle(console, plan)


def type_until_seen(console: Console) -> tuple[float, int]:
    """When letters first showed, and how many were typed. Some programs drop what came too early."""
    typed, next_letter = 1, 0.0
    console.send(_PROBE)

    def seen() -> float | None:
        nonlocal typed, next_letter
        shown = console.shown_at(2 * _PROBE.decode())
        waited = time.monotonic() - console.launched
        if not shown and waited >= next_letter:
            console.send(_PROBE)
            typed, next_letter = typed + 1, waited * _PROBE_BACKOFF
        return shown

    shown = console.wait_until(seen, "the echo of a key")
    return shown, typed


def _keys(console: Console, plan: Plan) -> Readings:
    before, delays = console.bytes_read, []
    for count, key in enumerate(plan.prompt, 1):
        draft, pressed = plan.prompt[:count], time.monotonic()
        console.send(key.encode())
        console.watch(plan.key_seconds)
        # A blank does not show, and the first few letters could be anywhere on the screen.
        if key != " " and " " in draft:
            delays.append(console.wait_for(draft) - pressed)
    return {"echo": 1000 * median(delays), "key_bytes": (console.bytes_read - before) / len(plan.prompt)}


def _stream(entrant: Entrant, console: Console, plan: Plan) -> Readings:
    reply = "".join(_SECTION.format(n=n) for n in range(plan.sections)) + _LAST_WORD
    entrant.expect(Say(reply, step=_DELTA_CHARACTERS, pause=_DELTA_SECONDS))
    console.watch(plan.settle_seconds / 4)  # Enter right behind the letters can pass for part of a paste.
    bytes_before, cpu_before = console.bytes_read, processes.cpu_seconds()
    console.send(b"\r")
    console.wait_until(entrant.replied.is_set, "a request")
    console.watch(plan.settle_seconds / 2)
    console.wait_for(_LAST_WORD)
    return {
        "cpu": processes.cpu_seconds() - cpu_before,
        "memory": processes.memory_mib(),
        "painted": (console.bytes_read - bytes_before) / len(reply),
    }


def _idle(console: Console, plan: Plan) -> Readings:
    console.watch(plan.settle_seconds)
    before = console.bytes_read
    console.watch(plan.idle_seconds)
    return {"idle": console.bytes_read - before}
