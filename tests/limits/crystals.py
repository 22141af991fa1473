"""Trials of the limits of a structure file. tests/xtal/test_limits.py has those of the work on one."""

from tests.limits.trial import SLOW, Trial
from tests.xtal.test_limits import LARGEST_GROUP, LISTED, cif, columns, lone

LOADED = '"formula"'


def _xtal(c, *words):
    c.memory_mib = 1024
    c.product.env["OPENBLAS_NUM_THREADS"] = "1"
    return c.command("xtal", *words)


def of_file(text_of, past, far, name="a.cif", **options):
    def attempt(c, n):
        return _xtal(c, "info", str(c.product.write(name, text_of(n))))

    return Trial(attempt, LOADED, past, far, SLOW, **options)


def _atom(tag, value):
    return lone("C", 5).replace("fract_z\n", f"fract_z\n_atom_site_{tag}\n") + f" {value}"


def _group(n):
    """The largest that is taken, or a multiple of it."""
    return cif(50, ["C 0 0 0"], LARGEST_GROUP + f"\nx+1/{4 * n // 1536},y,z" * (n > 1536))


def _script(c, n):
    return _xtal(c, "script", str(c.product.write("a.json", "[" + "0," * (n - 1) + "0]")))


TRIALS = {
    "xtal._text:MAX_LINE_CHARACTERS": of_file(
        lambda n: f"{'#' * n}\n{lone('C', 5)}", "Line 1 has over", 30_000_000
    ),
    "xtal._cif:MAX_VALUE_CHARACTERS": of_file(
        lambda n: cif(5, [f"C {'0' * n} 0 0"]), "_fract_x has over", 900_000
    ),
    "xtal._cif:MAX_LISTED_OPERATIONS": of_file(
        lambda n: cif(5, ["C 0 0 0"], LISTED + "x,y,z\n" * n), "each only once", 10**6
    ),
    "xtal._groups:MAX_OPERATIONS": of_file(_group, "1536 members", 9216),
    "xtal._atom_lists:MAX_XYZ_COLUMNS": of_file(
        lambda n: columns(n).rstrip() + " 0" * min(n - 4, 20_000), "announces over", 10**9, "a.xyz"
    ),
    "xtal._atom_lists:MAX_COORDINATE": of_file(
        lambda n: f'1\nLattice="9e5 0 0 0 5 0 0 0 5"\nC {n} 0 0\n',
        "sensible number",
        1e300,
        "a.xyz",
        under=1,
        over=0,
    ),
    "xtal._deposited:MAX_MAGNITUDE": of_file(
        lambda n: cif(5, [f"C {n} 0 0"]), "sensible number", 1e300, under=1, over=0
    ),
    "xtal._deposited:MAX_OCCUPANCY": of_file(
        lambda n: _atom("occupancy", n), "Give a fraction", 1e300, over=0.001
    ),
    "xtal._deposited:MAX_DISPLACEMENT": of_file(
        lambda n: _atom("U_iso_or_equiv", n), "(?i)displacement parameters", 1e300, under=0.001, over=0
    ),
    "xtal._structure:LONGEST_EDGE": of_file(lambda n: lone("C", n), "each length must be", 1e300),
    "xtal._wire:MAX_JSON_MARKS": Trial(
        _script, "A script has this shape", "commas and brackets", 30_000_000, SLOW
    ),
}
