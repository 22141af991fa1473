"""`crystal xtal` against pymatgen, and how its diagnostics grow. CRYSTAL_BENCH_PYMATGEN names a Python."""

from __future__ import annotations

import json
import os
import subprocess
from collections.abc import Iterator
from functools import partial

from bench.figures import Figure, interleaved_ms, staged
from crystalcode.xtal import Session, _formats
from crystalcode.xtal._limits import Limits
from tests.support.product import CRYSTAL
from tests.xtal.crystals import MOF_5

RUNS = 5
STEPS = [{"verb": "load", "arguments": {"path": "mof.cif"}}, {"verb": "symmetry"}, {"verb": "pxrd"}]
PYMATGEN = """
from pymatgen.analysis.diffraction.xrd import XRDCalculator
from pymatgen.core import Structure
from pymatgen.symmetry.analyzer import SpacegroupAnalyzer

structure = Structure.from_file("mof.cif")
pattern = XRDCalculator("CuKa").get_pattern(structure, two_theta_range=(5, 80))
print(SpacegroupAnalyzer(structure, 1e-3).get_space_group_number(), f"{pattern.x[pattern.y.argmax()]:.2f}")
"""


def _whole_processes(cif: str) -> Iterator[Figure]:
    with staged() as product:
        product.write("mof.cif", cif)
        product.write("steps.json", json.dumps({"verbs": STEPS}))

        def output(*command: str) -> bytes:
            return subprocess.check_output(command, cwd=product.workspace, env=product.env)

        def ours() -> None:
            _, symmetry, pxrd = json.loads(output(CRYSTAL, "xtal", "script", "steps.json"))["results"]
            two_theta, _ = max(pxrd["reflections"], key=lambda reflection: reflection[1])
            assert (symmetry["symmetry"]["number"], round(two_theta, 2)) == (225, 6.84)

        def theirs(python: str) -> None:
            assert output(python, "-W", "ignore", "-c", PYMATGEN).split() == [b"225", b"6.84"]

        python = os.environ.get("CRYSTAL_BENCH_PYMATGEN")
        own, *other = interleaved_ms(RUNS, ours, *([partial(theirs, python)] if python else []))
    yield Figure("Load, symmetry and PXRD of MOF-5, as a process", own, "ms")
    if other:
        yield Figure("That, against pymatgen doing the same", own / other[0], "times", 1)


def _diagnostics(cif: str) -> Iterator[Figure]:
    session = Session()
    for name, repeats in (("small", [2, 1, 1]), ("large", [5, 2, 2])):
        session.run("load", {"text": cif, "name": name})
        session.run("supercell", {"repeats": repeats})
    runs = (partial(session.run, "diagnostics", {"document": name}) for name in ("small", "large"))
    small, large = interleaved_ms(RUNS, *runs)
    yield Figure("Diagnostics on 848 atoms of MOF-5", small, "ms")
    yield Figure("On ten times the atoms, against that", large / small, "times", 15)


def measure() -> Iterator[Figure]:
    cif = _formats.write(MOF_5, "cif", "", Limits())[0].decode()
    yield from _whole_processes(cif)
    yield from _diagnostics(cif)
