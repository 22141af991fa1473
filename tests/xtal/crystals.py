"""Structures built from their published cells and coordinates."""

import gemmi

from crystalcode.xtal._structure import Site, Structure


def crystal(group, cell, *sites):
    """Each site is an element with x, y and z, and perhaps an occupancy. A cell may be one length."""
    cell = (cell, cell, cell, 90, 90, 90) if isinstance(cell, int | float) else cell
    operations = tuple(op.triplet() for op in gemmi.SpaceGroup(group).operations())
    made = (
        Site(f"{element}{n}", element, (x, y, z), *rest)
        for n, (element, x, y, z, *rest) in enumerate(sites, 1)
    )
    return Structure(cell, tuple(made), operations)


def molecule(*atoms, box=30):
    """Cartesian atoms, alone in a large cell."""
    return crystal("P 1", box, *((element, *(x / box for x in place)) for element, *place in atoms))


SALT = crystal("F m -3 m", 5.64167, ("Na", 0, 0, 0), ("Cl", 0.5, 0.5, 0.5))
DIAMOND = crystal("F d -3 m:1", 3.56679, ("C", 0, 0, 0))
SILICON = crystal("F d -3 m:1", 5.4307, ("Si", 0, 0, 0))
QUARTZ = crystal(
    "P 31 2 1", (4.913, 4.913, 5.4052, 90, 90, 120), ("Si", 0.4701, 0, 0.33333), ("O", 0.4136, 0.2676, 0.2141)
)
MOF_5 = crystal(
    "F m -3 m",
    25.832,
    ("Zn", 0.2934, 0.2066, 0.2066),
    ("O", 0.25, 0.25, 0.25),
    ("O", 0.2819, 0.2181, 0.134),
    ("C", 0.25, 0.25, 0.1113),
    ("C", 0.25, 0.25, 0.0538),
    ("C", 0.2829, 0.2171, 0.0269),
    ("H", 0.3049, 0.1951, 0.0448),
)


def lower(monkeypatch, size, warn, refuse):
    """So that a small structure meets the limit."""
    monkeypatch.setattr(size, "warn", warn)
    monkeypatch.setattr(size, "refuse", refuse)
