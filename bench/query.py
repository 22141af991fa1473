"""What `query` costs on files of the largest size it reads, against parsing them and no more."""

from __future__ import annotations

import gc
import json
import random
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from bench.figures import Figure, interleaved_ms
from crystalcode.api import Context
from crystalcode.query import query

FILE_BYTES = 16 * 1024 * 1024
RUNS = 5
LIMIT = 2  # Times `json.load`.


class Shape(NamedTuple):
    name: str
    frame: str  # The entries go where its @ is.
    entry: Callable[[int, random.Random], str]
    deep: str


def _package(n: int, chance: random.Random) -> str:
    package = {
        "version": f"{n % 9}.{n % 31}.{n % 7}",
        "resolved": f"https://packages.example/p{n}/-/p{n}.tgz",
        "integrity": f"sha512-{chance.randbytes(43).hex()}==",
        "dev": n % 3 == 0,
        "dependencies": {f"p{n + k}": f"^{k}.0.0" for k in range(n % 5)},
        "engines": {"node": ">=18"},
    }
    return f'\n"node_modules/p{n}": {json.dumps(package, indent=2)}'.replace("\n", "\n    ")


def _message(n: int, chance: random.Random) -> str:
    return json.dumps({"id": n, "text": f'Zoë said: "see [{n}]".\nIt is in C:\\logs, as {{"a": 1}}. ' * 4})


SHAPES = (
    Shape("a lock file", '{"packages": {@}}', _package, "/packages/node_modules~1p9000/engines/node"),
    Shape("small objects", "[@]", lambda n, _: f'{{"id":{n},"tag":"t{n % 50}","ok":true}}', "/9000/tag"),
    Shape("integers", "[@]", lambda _, chance: str(chance.randrange(100_000)), "/9000"),
    Shape("byte values", "[@]", lambda _, chance: str(chance.randrange(256)), "/9000"),
    Shape("pairs of decimals", "[@]", lambda _, r: f"[{r.random():.6f},{r.random():.6f}]", "/9000/1"),
    Shape("text full of escapes", "[@]", _message, "/9000/text"),
    Shape("long strings", "[@]", lambda *_: json.dumps("A sentence goes on. " * 100 + "\n"), "/900"),
)
FEED = Shape(
    "XML", "<feed>@</feed>", lambda n, _: f'<entry id="{n}"><title>Entry {n}</title></entry>', "//title[9000]"
)


def _write(path: Path, shape: Shape) -> None:
    chance = random.Random(0)
    entries: list[str] = []
    room = FILE_BYTES - len(shape.frame)
    while (room := room - len(entry := shape.entry(len(entries), chance)) - 1) > 0:
        entries.append(entry)
    path.write_text(shape.frame.replace("@", ",".join(entries)))


def _load(path: Path) -> object:
    with path.open(encoding="utf-8") as file:
        return json.load(file)


def _times_ms(path: Path, parse: Callable[[Path], object], *selectors: str) -> list[float]:
    calls = [partial(query.run, {"path": str(path), "selector": s}, Context(path.parent)) for s in selectors]
    gc.disable()  # Collections would add the same to both sides, and flatter the ratio.
    try:
        return interleaved_ms(RUNS, partial(parse, path), *calls)
    finally:
        gc.enable()


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as top:
        path = Path(top, "large.json")
        for shape in SHAPES:
            _write(path, shape)
            load, deep, root = _times_ms(path, _load, shape.deep, "")
            yield Figure(f"`json.load` of 16 MiB: {shape.name}", load, "ms")
            yield Figure("`query` for a deep pointer, against that", deep / load, "times", LIMIT)
            yield Figure("`query` for the root, against that", root / load, "times", LIMIT)
        path = Path(top, "large.xml")
        _write(path, FEED)
        load, deep = _times_ms(path, ElementTree.parse, FEED.deep)
        yield Figure("`ElementTree.parse` of 16 MiB", load, "ms")
        yield Figure("`query` for an element at any depth, against that", deep / load, "times")
