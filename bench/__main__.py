"""Runs the named benchmarks, or all. Exits 1 if a figure is over its limit."""

import sys
from importlib import import_module

NAMES = ("unattended", "screen", "sessions", "query", "extensions", "undo", "search", "sandbox", "xtal")


def main() -> int:
    missed = False
    print("| Measure | Value | Limit |\n|---|---|---|")
    for name in sys.argv[1:] or NAMES:
        for figure in import_module(f"bench.{name}").measure():
            over = figure.limit is not None and figure.value > figure.limit
            missed |= over
            limit = "" if figure.limit is None else f"{figure.limit:,g}{' MISSED' * over}"
            digits = 0 if figure.value >= 100 else 2 if figure.value < 10 else 1
            print(f"| {figure.name} | {figure.value:,.{digits}f} {figure.unit} | {limit} |", flush=True)
    return missed


sys.exit(main())
