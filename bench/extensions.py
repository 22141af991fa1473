"""What extensions add to the start."""

from __future__ import annotations

import time
from collections.abc import Iterator
from statistics import median

from bench.figures import Figure, staged
from tests.support.product import Product
from tests.support.screen import open_screen

RUNS = 31
PLUGIN = '''
from crystalcode.api import Contributions, Hooks, Plugin, tool

@tool
def tool_{n}(text: str) -> str:
    """Says it back."""
    return text

class Watch(Hooks):
    def on_prompt(self, prompt):
        return "Rule {n}."

class Numbered(Plugin):
    name = "Number {n}"

    def contribute(self):
        return Contributions(tools=[tool_{n}], hooks=[Watch()])
'''


def _start_ms(product: Product) -> tuple[float, float]:
    """Until a key shows, and until the session is open."""
    start = time.perf_counter()
    with open_screen(product, ready="", size=(100, 30)) as terminal:
        terminal.wait_for("›")
        terminal.type("z")
        terminal.wait_for("› z")
        typable = time.perf_counter()
        terminal.wait_for("Context 200K")
        return 1000 * (typable - start), 1000 * (time.perf_counter() - start)


def measure() -> Iterator[Figure]:
    with staged() as bare, staged() as laden:
        for n in range(20):
            manifest = {"module": "main.py", "type": "Numbered"}
            laden.extend(f"plugins/p{n}", {"plugin.json": manifest, "main.py": PLUGIN.format(n=n)})
        laden.save("mcp.json", {"mcpServers": {"stalled": {"command": "sleep", "args": ["600"]}}})
        times = [(*_start_ms(bare), *_start_ms(laden)) for _ in range(RUNS)]
        listed = laden.command(stdin="/plugins\n").out
    assert listed.count("loaded") == 20, listed
    typable, opened, laden_typable, laden_opened = map(median, zip(*times, strict=True))
    yield Figure("Launch until a key shows, with no extension", typable, "ms")
    yield Figure(
        "With 20 plugins and a stalled MCP server, against that", laden_typable / typable, "times", 1.1
    )
    yield Figure("What they add until the session is open", laden_opened - opened, "ms")
