"""The same race under working conditions: a large repository, a long history, a distant provider.

Each trial starts in a new home, since a second session would find our copy of the workspace already made.
"""

from __future__ import annotations

import subprocess
import time
from statistics import median

from bench.distance import staged_far_away
from bench.figures import staged
from bench.peers.console import Failed
from bench.peers.entrant import Entrant
from bench.peers.trials import Plan, Readings, type_until_seen
from tests.support.dialects import Say, call

_FILES_IN_A_FOLDER = 20
_SETTLING_SECONDS = 2  # Nobody trusts the time stamp of a newer file.
_WORDY_ROUNDS = 8


def _rounds_ms(entrant: Entrant, plan: Plan, paddings: list[str]) -> list[float]:
    """For each command, from the start of the reply that calls for it to the next request."""
    assert entrant.program.shell
    tool, argument, others = entrant.program.shell
    lines = [f"echo sum=$((1000 + {n})) | tee sum.txt #{padding}" for n, padding in enumerate(paddings)]
    replies = [Say(calls=call(tool, **{argument: line}, **others).calls, step=50_000) for line in lines]
    entrant.expect(*replies, Say("Done."), thinking_seconds=plan.thinking_seconds)
    entrant.run("add these up")
    if len(entrant.requests) <= len(lines) or f"sum={999 + len(lines)}" not in entrant.requests[-1].text:
        raise Failed(f"it did not run the calls to its tool `{tool}`.")
    return [1000 * (b.arrived - a) for a, b in zip(entrant.answered, entrant.requests[1:], strict=False)]


def large_repository(entrant: Entrant, plan: Plan) -> Readings:
    if not entrant.program.shell:
        return {}
    with staged() as product:
        entrant = entrant.moved_to(product)
        for n in range(plan.files):
            folder = n // _FILES_IN_A_FOLDER
            product.write(
                f"p{folder % 50}/m{folder}/f{n}.py", f"def times_{n}(x):\n    return {n} * x\n" * 55
            )
        git = ["git", "-c", "gc.auto=0", "-c", "user.name=bench", "-c", "user.email=bench@example.test"]
        for words in (["add", "."], ["commit", "--quiet", "--message", "Files"]):
            subprocess.run([*git, *words], cwd=product.workspace, env=product.env, check=True)
        time.sleep(min(_SETTLING_SECONDS, plan.settle_seconds))
        first, *later = _rounds_ms(entrant, plan, [""] * max(2, plan.rounds // 2))
    return {"first_writing": first, "writing": median(later)}


def long_history(entrant: Entrant, plan: Plan) -> Readings:
    if not entrant.program.shell:
        return {}
    with staged() as product:
        padding = " and so on" * (plan.history_bytes // _WORDY_ROUNDS // 10)
        paddings = [padding] * _WORDY_ROUNDS + [""] * max(2, plan.rounds // 2)
        entrant = entrant.moved_to(product)
        later = _rounds_ms(entrant, plan, paddings)[_WORDY_ROUNDS + 1 :]
        if len(entrant.requests[-1].data) < plan.history_bytes:
            raise Failed("it did not send its whole history.")
    return {"long_history": median(later)}


def distant_provider(entrant: Entrant, plan: Plan) -> Readings:
    with staged_far_away() as product, (entrant := entrant.moved_to(product)).console() as console:
        entrant.expect(Say("Arrived."))
        _, letters = type_until_seen(console)
        console.watch(plan.settle_seconds)
        for key in "\x7f" * letters + "explain it":
            console.send(key.encode())
            console.watch(plan.key_seconds)
        console.watch(plan.settle_seconds / 4)
        sent = time.perf_counter()
        console.send(b"\r")
        return {
            "distant": 1000 * (console.wait_until(lambda: entrant.requests, "a request")[0].arrived - sent)
        }
