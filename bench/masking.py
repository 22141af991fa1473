"""What masking costs, on far more output than a tool's result can hold."""

from __future__ import annotations

import random
from collections.abc import Iterator

from bench.figures import Figure, interleaved_ms
from crystalcode.engine.workspace.secrets.masking import Masker
from tests.support.product import ROOT

CHARACTERS = 10_000_000


def measure() -> Iterator[Figure]:
    chance = random.Random(1)
    secrets = [(f"TOKEN_{n}", f"tok_{chance.randbytes(n + 8).hex()}") for n in range(10)]
    source = "".join(path.read_text() for path in sorted((ROOT / "crystalcode").rglob("*.py")))
    leak = f"{secrets[0][1]} https://me:s3cr3t@example.test/\n"
    piece = source.encode("ascii", "ignore").decode() + leak * 20
    text = (piece * (CHARACTERS // len(piece) + 1))[:CHARACTERS]
    masker = Masker(secrets)
    assert secrets[0][1] in text and secrets[0][1] not in masker.masked(text)
    (taken,) = interleaved_ms(9, lambda: masker.masked(text))
    yield Figure("Masking 10 MB of source text, with 10 known secrets", taken, "ms", 50)
