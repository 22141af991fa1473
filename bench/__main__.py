"""Runs the named benchmarks, or all. Exits 1 if a figure is over its limit.

A benchmark's `measure()` yields figures, and Markdown for whatever is not one.
"""

import sys
from collections.abc import Callable, Iterable
from importlib import import_module
from statistics import median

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


def steady(measure: Callable[[], Iterable[Figure | str]]) -> list[Figure | str]:
    """One miss may be noise, so the benchmark then runs twice more, and each figure is the median."""
    findings = list(measure())
    if not (missed := [each for each in findings if isinstance(each, Figure) and each.is_over]):
        return findings
    figures = [each for each in (*findings, *measure(), *measure()) if isinstance(each, Figure)]
    medians = {a.name: median(b.value for b in figures if b.name == a.name) for a in figures}
    return [
        *(each._replace(value=medians[each.name]) if isinstance(each, Figure) else each for each in findings),
        "The figures are medians of three runs. The first missed: " + "; ".join(each.name for each in missed),
    ]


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
        missed |= finding.is_over
        limit = "" if finding.limit is None else f"{finding.limit:,g}{' MISSED' * finding.is_over}"
        print(f"| {finding.name} | {amount(finding.value)} {finding.unit} | {limit} |", flush=True)
    return missed


def main(names: list[str]) -> int:
    if unknown := [name for name in names if name not in NAMES]:
        print(f"There is no benchmark {unknown[0]}. Choose from {', '.join(NAMES)}.", file=sys.stderr)
        return 2
    return show(found for name in names or NAMES for found in steady(import_module(f"bench.{name}").measure))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
