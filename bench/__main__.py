"""Runs the named benchmarks, or all. Exits 1 if a figure is over its limit.

A benchmark's `measure()` yields figures, and Markdown for whatever is not one.
"""

import sys
from collections.abc import Iterable
from importlib import import_module

from bench.figures import Figure, amount

NAMES = (
    "unattended",
    "screen",
    "distance",
    "sessions",
    "query",
    "extensions",
    "undo",
    "search",
    "masking",
    "sandbox",
    "xtal",
    "soak",
    "peers",
)


def show(findings: Iterable[Figure | str]) -> bool:
    """Whether a limit was missed."""
    missed = in_table = False
    for finding in findings:
        if isinstance(finding, str):
            print("\n" * in_table + finding + "\n", flush=True)
            in_table = False
            continue
        if not in_table:
            print("| Measure | Value | Limit |\n|---|---|---|")
            in_table = True
        over = finding.limit is not None and finding.value > finding.limit
        missed |= over
        limit = "" if finding.limit is None else f"{finding.limit:,g}{' MISSED' * over}"
        print(f"| {finding.name} | {amount(finding.value)} {finding.unit} | {limit} |", flush=True)
    return missed


def main(names: list[str]) -> int:
    if unknown := [name for name in names if name not in NAMES]:
        print(f"There is no benchmark {unknown[0]}. Choose from {', '.join(NAMES)}.", file=sys.stderr)
        return 2
    return show(found for name in names or NAMES for found in import_module(f"bench.{name}").measure())


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
