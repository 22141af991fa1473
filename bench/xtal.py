"""`crystal xtal` against pymatgen and Zeo++, and how its work grows.

CRYSTAL_BENCH_PYMATGEN and CRYSTAL_BENCH_PYZEO each name a Python that has that package.
CRYSTAL_BENCH_FRAMEWORKS names a folder of clean CIFs to measure beside MOF-5.
"""

from __future__ import annotations

import json
import math
import os
import statistics
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.figures import Figure, amount, interleaved_ms, staged
from crystalcode.xtal import Session, _formats
from crystalcode.xtal._limits import Limits
from crystalcode.xtal._porosity._spheres import radii
from crystalcode.xtal._structure import Structure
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
# These samples leave errors of about 1%, as our defaults do. Zeo++ is timed without its high accuracy,
# which is fast but exact only for equal radii. High accuracy takes minutes, so it only settles disputes.
DISPUTE = 0.05  # Å
ZEO = """
import json, sys, time
from pyzeo.area_volume import surface_area, volume
from pyzeo.high_accuracy import high_accuracy_atomnet
from pyzeo.netstorage import AtomNetwork

start = time.process_time()
atoms, found = AtomNetwork.read_from_CSSR("in.cssr", rad_file="in.rad"), {}
if sys.argv[1] == "plain":
    for words in volume(atoms, 1.2, 1.2, 50_000).split(), surface_area(atoms, 1.2, 1.2, 500).split():
        found |= {name.decode(): value.decode() for name, value in zip(words, words[1:])}
else:
    high_accuracy_atomnet(atoms, sys.argv[1])
atoms.calculate_free_sphere_parameters("out.res")
found["ms"] = 1000 * (time.process_time() - start)
found["diameters"] = [float(word) for word in open("out.res").read().split()[1:3]]
print("\\n" + json.dumps(found), file=sys.stderr)
"""
PORES = """| Framework | Largest diameter (Å) | Limiting diameter (Å) | Reachable volume (Å³) \
| Reachable area (Å²) | CPU time without imports (ms) | As a process (ms) |
|---|---|---|---|---|---|---|"""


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


def _growth(cif: str, verb: str, arguments: dict[str, float]) -> Iterator[Figure]:
    session = Session()
    for name, repeats in (("small", [2, 1, 1]), ("large", [5, 2, 2])):
        session.run("load", {"text": cif, "name": name})
        session.run("supercell", {"repeats": repeats})
    runs = (partial(session.run, verb, {"document": name, **arguments}) for name in ("small", "large"))
    small, large = interleaved_ms(RUNS, *runs)
    yield Figure(f"{verb.capitalize()} on 848 atoms of MOF-5", small, "ms")
    yield Figure("On ten times the atoms, against that", large / small, "times", 15)


def _for_zeo(s: Structure) -> dict[str, str]:
    """The same atoms with the same radii."""
    atoms = s.atoms
    rows = zip(atoms.elements, atoms.frac, strict=True)
    head = "{} {} {}\n{} {} {} SPGR = 1 P 1 OPT = 1\n".format(*s.cell) + f"{len(atoms.frac)} 0\n0 in : in\n"
    lines = (f"{n} {e} {x:.7f} {y:.7f} {z:.7f}{' 0' * 9}\n" for n, (e, (x, y, z)) in enumerate(rows, 1))
    sizes = dict(zip(atoms.elements, radii(atoms.numbers), strict=True))
    return {"in.cssr": head + "".join(lines), "in.rad": "".join(f"{e} {r}\n" for e, r in sizes.items())}


def _against_zeo(name: str, cif: str, python: str) -> tuple[str, float, float]:
    """A row of the table, the larger difference in a diameter, and our time over Zeo++'s."""
    session, plain, taken = Session(), [], []
    with staged() as product:

        def run(*command: str) -> bytes:
            where = {"cwd": product.workspace, "env": product.env}
            return subprocess.run(command, capture_output=True, check=True, **where).stderr

        def zeo(accuracy: str) -> dict:
            return json.loads(run(python, "-c", ZEO, accuracy).splitlines()[-1])

        def ours() -> dict:
            start = time.process_time()
            session.run("load", {"text": cif, "name": name})
            answer = session.run("porosity")["porosity"]
            taken.append(1000 * (time.process_time() - start))
            return answer

        found = ours()
        for file, text in {"in.cif": cif, **_for_zeo(session._documents.pick(name).structure)}.items():
            product.write(file, text)
        _, own_process, other_process = interleaved_ms(
            RUNS,
            ours,
            partial(run, CRYSTAL, "xtal", "porosity", "in.cif"),
            lambda: plain.append(zeo("plain")),
        )
        mine = [found["largest_included_diameter"], found["pore_limiting_diameter"]]
        runs = [plain[0]]
        if math.dist(mine, plain[0]["diameters"]) > DISPUTE:
            runs.append(zeo("DEF"))
    own, other = statistics.median(taken[2:]), statistics.median(each["ms"] for each in plain[1:])
    diameters = list(zip(mine, *(each["diameters"] for each in runs), strict=True))
    figures = (
        (found["reachable_volume"], float(plain[0]["AV_A^3:"])),
        (found["reachable_surface_area"], float(plain[0]["ASA_A^2:"])),
        (own, other, *(each["ms"] for each in runs[1:])),
        (own_process, other_process),
    )
    cells = [" / ".join(f"{value:.2f}" for value in each) for each in diameters]
    cells += [" / ".join(map(amount, each)) for each in figures]
    return f"| {name} | {' | '.join(cells)} |", max(abs(a - b) for a, *_, b in diameters), own / other


def _pores(cif: str, python: str) -> Iterator[Figure | str]:
    folder = os.environ.get("CRYSTAL_BENCH_FRAMEWORKS")
    others = {path.stem: path.read_text() for path in sorted(Path(folder).glob("*.cif"))} if folder else {}
    measured = (_against_zeo(name, text, python) for name, text in {"MOF-5": cif, **others}.items())
    rows, differences, ratios = zip(*measured, strict=True)
    yield Figure("The largest difference from Zeo++ in a pore diameter", max(differences), "Å", 0.2)
    yield Figure("Porosity's CPU time without imports against plain Zeo++, at worst", max(ratios), "times", 1)
    yield "Ours / plain Zeo++ / Zeo++ with high accuracy, for disputed diameters alone:"
    yield "\n".join((PORES, *rows))


def measure() -> Iterator[Figure | str]:
    cif = _formats.write(MOF_5, "cif", "", Limits())[0].decode()
    yield from _whole_processes(cif)
    yield from _growth(cif, "diagnostics", {})
    yield from _growth(cif, "porosity", {"spacing": 0.45})  # The default passes the grid's limit.
    if python := os.environ.get("CRYSTAL_BENCH_PYZEO"):
        yield from _pores(cif, python)
