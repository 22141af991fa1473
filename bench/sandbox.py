"""What the sandbox adds to a command, from assessing the call to its result."""

from __future__ import annotations

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from unittest.mock import patch

from bench.figures import Figure, interleaved_ms, staged
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.shell.sandbox import probe
from tests.support.agent import Agent
from tests.support.dialects import Say
from tests.support.product import CRYSTAL, is_running, wait_until

RUNS = 150
LIMIT_MS = 3


def measure() -> Iterator[Figure]:
    if not probe.support().abi:
        return
    for folders in (20, 5000):
        with staged() as product, patch.dict(os.environ, product.env, clear=True), ExitStack() as stack:
            subprocess.run(["git", "init", "-q", product.workspace], check=True)
            for n in range(folders):
                product.write(f"package{n % 50}/module{n}/code.py", "")
            for n in range(100):
                (product.user / f"file{n}").touch()
            (product.user / ".ssh").mkdir()
            time.sleep(0.1)  # What has only just changed is looked at again each time.

            def action(level: str, command: str) -> partial[str]:
                overrides = {Settings.approval: "full", Settings.sandbox: level, Settings.undo: False}
                agent = Agent(product, overrides=overrides)
                stack.enter_context(closing(agent.session))
                return partial(agent.succeeds, "bash", command=command)

            # `true` counts as reading, and `:` does not.
            bare, *confined = interleaved_ms(
                RUNS, action("off", ":"), action("workspace", ":"), action("off", "true")
            )
            for name, taken in zip(
                ("the workspace sandbox", "running as a reading line"), confined, strict=True
            ):
                yield Figure(
                    f"Added to a command by {name}, {folders:,} folders", taken - bare, "ms", LIMIT_MS
                )
    yield from _after_a_kill()


def _after_a_kill() -> Iterator[Figure]:
    """Kills a session in the middle of a command, and counts what is left of its helper and that command."""
    with staged() as product:
        product.server.script[:] = [Say(calls=[("bash", {"command": "echo $PPID $$ > ids; sleep 60"})])]
        words = [CRYSTAL, "run", "--sandbox", "workspace", "--approval", "full", "go"]
        ids = product.workspace / "ids"
        with subprocess.Popen(
            words, env=product.env, cwd=product.workspace, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
        ) as session:
            helper, command = map(int, wait_until(lambda: ids.exists() and ids.read_text().split()))
            session.kill()
        time.sleep(0.5)
        yield Figure(
            "Processes left 0.5 s after a session is killed", is_running(helper) + is_running(command), "", 0
        )
