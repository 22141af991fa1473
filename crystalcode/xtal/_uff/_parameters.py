"""The published table, and the rules that combine its rows. Energies are in kcal/mol."""

from __future__ import annotations

import csv
from importlib.resources import files

import numpy as np

from crystalcode.xtal._structure import Floats, Integers

_text = files(__package__).joinpath("parameters.csv").read_text("ascii")
_, *_rows = csv.reader(line for line in _text.splitlines() if not line.startswith("#"))

NAMES = np.array([row[0] for row in _rows])
TYPES = {row[0]: index for index, row in enumerate(_rows)}
RADIUS, ANGLE, DISTANCE, DEPTH, CHARGE, SP3_BARRIER, SP2_BARRIER, CHI = np.array(
    [row[1:] for row in _rows], float
).T
# Each element's first type, which is the one with single bonds.
USUAL = {name[:2].rstrip("_"): index for name, index in reversed(TYPES.items())}
USUAL["D"] = USUAL["H"]
STIFFNESS = 664.12


def natural_length(a: Integers, b: Integers, order: Floats | float) -> Floats:
    # The paper prints a plus before the polar term, but its own results need the minus.
    polar = RADIUS[a] * RADIUS[b] * (np.sqrt(CHI[a]) - np.sqrt(CHI[b])) ** 2
    polar /= CHI[a] * RADIUS[a] + CHI[b] * RADIUS[b]
    length: Floats = (RADIUS[a] + RADIUS[b]) * (1 - 0.1332 * np.log(order)) - polar
    return length
