"""What undo adds to a command in a large workspace."""

from __future__ import annotations

import subprocess
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import count

from bench.figures import Figure, interleaved_ms, staged
from crystalcode.conversation import Cancel
from crystalcode.engine.approvals.fence import Fence
from crystalcode.engine.config.home import Home
from crystalcode.engine.undo import snapshot
from crystalcode.engine.undo.comparison import compare
from crystalcode.engine.undo.store import Store

FOLDERS, FILES = 2500, 20
RUNS = 15


def measure() -> Iterator[Figure]:
    with staged() as product:
        product.write(".gitignore", "*.o\nbuild/\n")
        for folder in range(FOLDERS):
            for file in range(FILES):
                product.write(
                    f"p{folder % 50}/m{folder}/f{file}.c", f"int n = {folder * FILES + file};\n" * 20
                )

        def git(*words: str) -> None:
            subprocess.run(
                ["git", *words], cwd=product.workspace, env=product.env, check=True, capture_output=True
            )

        git("init")
        git("add", ".")
        git("-c", "user.name=n", "-c", "user.email=e", "-c", "gc.auto=0", "commit", "-m", "All")
        home, edits = Home(str(product.home)), count()
        fence, now = Fence(str(product.workspace), home, ()), snapshot.Snapshot()
        with closing(Store(home, fence.workspace)) as store:

            def checkpoint() -> None:
                nonlocal now
                product.write("p7/m7/f7.c", str(next(edits)))
                with store.transaction():
                    old, now = now, snapshot.take(fence, now, store.keep, Cancel(), strict=not now)
                    changes, uncovered = compare(fence.workspace, old or now, now, 0)
                    store.record("", 1, "", changes, uncovered)
                assert len(changes) == bool(old)

            start = time.perf_counter()
            checkpoint()
            yield Figure("The first checkpoint of 50,000 files", 1000 * (time.perf_counter() - start), "ms")
            status, later = interleaved_ms(RUNS, lambda: git("status"), checkpoint)
    yield Figure("`git status` there", status, "ms")
    yield Figure("A later checkpoint, with one file changed, against that", later / status, "times", 3)
