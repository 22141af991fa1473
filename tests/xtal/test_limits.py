"""Each limit, just past it and far past it, through the real command with little memory and time.

CRYSTAL_TEST_SLOW=1 adds the trials that take longest.
"""

import json
import math
import os
import random
import re
import resource
import subprocess
from contextlib import contextmanager

import pytest

from crystalcode.xtal import (
    VERBS,
    _atom_lists,
    _cif,
    _deposited,
    _groups,
    _limits,
    _mcp,
    _open_documents,
    _text,
    _wire,
)
from crystalcode.xtal._structure import LONGEST_EDGE
from tests.support.product import CRYSTAL
from tests.xtal.sessions import QUARTZ_CIF, script

GIGABYTE = 1 << 30
SLOW = bool(os.environ.get("CRYSTAL_TEST_SLOW"))
slow = pytest.mark.skipif(not SLOW, reason="CRYSTAL_TEST_SLOW is not set")
FM3M = "_symmetry_space_group_name_H-M 'F m -3 m'"
LISTED = "loop_\n_symmetry_equiv_pos_as_xyz\n"
LARGEST_GROUP = LISTED + "-x,-y,-z\nz,x,y\n-y,x,z\nx+1/4,y+1/4,z\nx+1/2,y,z"


@contextmanager
def capped(folder, *words, stdin=subprocess.PIPE, memory=GIGABYTE, cpu_seconds=20):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
        resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds))

    env = {"HOME": str(folder), "LANG": "C.UTF-8", "OPENBLAS_NUM_THREADS": "1"}
    command = [CRYSTAL, "xtal", *words]
    with subprocess.Popen(
        command, cwd=folder, env=env, stdin=stdin, stdout=subprocess.PIPE, preexec_fn=cap
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def answer_of(folder, *words, **options):
    with capped(folder, *words, **options) as process:
        return json.loads(process.communicate(timeout=60)[0]), process.returncode


def sparse(path, size):
    with open(path, "wb") as file:
        file.truncate(size)
    return path


class Server:
    """One `crystal xtal mcp` for many trials, since most of a refusal's time goes on imports."""

    def __init__(self, process, folder):
        self.process, self.folder = process, folder

    def call(self, verb, **arguments):
        parameters = {"name": verb, "arguments": arguments}
        _wire.send(
            self.process.stdin, {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": parameters}
        )
        return json.loads(json.loads(self.process.stdout.readline())["result"]["content"][0]["text"])

    def load(self, text):
        (path := self.folder / "input").write_text(text)
        answer = self.call("load", path="input")
        path.unlink()
        return answer

    def on(self, text, verb, repeats=None, **arguments):
        assert self.load(text)["kind"] == "loaded"
        assert not repeats or self.call("supercell", repeats=repeats)["kind"] == "structure"
        return self.call(verb, **arguments)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    with capped(folder, "mcp", cpu_seconds=120 if SLOW else 40) as process:
        yield Server(process, folder)


@pytest.fixture
def server(running):
    yield running
    for document in running.call("list_documents")["documents"]:
        running.call("close", document=document["name"])


def cif(cell, rows, symmetry=""):
    lengths = cell if isinstance(cell, tuple) else (cell,) * 3
    head = "".join(f"_cell_length_{axis} {length}\n" for axis, length in zip("abc", lengths, strict=True))
    tags = "".join(f"_atom_site_{tag}\n" for tag in ("label", "fract_x", "fract_y", "fract_z"))
    return f"data_a\n{head}{symmetry}\nloop_\n{tags}" + "\n".join(rows)


def lone(element, cell):
    return cif(cell, [f"{element} 0 0 0"])


def scattered(element, count, cell, symmetry="", spread=1):
    draw = random.Random(1).random
    rows = (" ".join([element, *(f"{draw() * spread:.7f}" for _ in "xyz")]) for _ in range(count))
    return cif(cell, rows, symmetry)


def heap(count):
    return scattered("C", count, 50, spread=1e-4)


def repeated(server, repeats):
    server.load(lone("Cu", 3))
    return server.call("supercell", repeats=repeats)


def fill(server):
    assert repeated(server, [50, 50, 80])["summary"]["n_sites"] == _limits.ATOMS.refuse


def many_documents(server, count):
    return [server.load(QUARTZ_CIF) for _ in range(count)][-1]


def many_open_atoms(server, extra):
    for _ in range(5):
        fill(server)
    return server.load(scattered("C", extra, 100))


LAYERS = cif((0.55, 0.55, 1.65), ["Zn 0 0 0", "C 0 0 0.333", "O 0 0 0.667"])
LARGEST_PNG = {"format": "png", "width": 4096, "height": 4096}
# The size, a trial of one argument, the argument just past the limit, and the one far past it.
# Where the last is None, another limit comes first.
QUICK_SIZES = [
    ("INPUT_BYTES", lambda s, n: s.call("load", path=str(sparse(s.folder / "a", n))), 64_000_001, GIGABYTE),
    ("ATOMS", repeated, [200_001, 1, 1], [10**6] * 3),
    ("ATOMS", lambda s, n: s.load(f"{n}\n\nC 0 0 0\n"), 200_001, 10**17),
    ("SITE_IMAGES", lambda s, n: s.load(scattered("C", n, 100, LARGEST_GROUP)), 1303, 10_000),
    ("IMAGE_COMPARISONS", lambda s, n: s.load(scattered("C", n, 3, LARGEST_GROUP)), 90, 1300),
    ("CLOSE_PAIRS", lambda s, n: s.on(heap(n), "diagnostics"), 3163, 10_000),
    ("CLOSE_PAIRS", lambda s, n: s.on(heap(n), "porosity"), 3170, 10_000),
    ("GRID_POINTS", lambda s, n: s.on(lone("C", n), "porosity", spacing=1), 159, LONGEST_EDGE),
    ("REFLECTIONS", lambda s, n: s.on(lone("C", n), "pxrd"), 95, LONGEST_EDGE),
    ("STRUCTURE_FACTOR_TERMS", lambda s, n: s.on(scattered("C", 10_300, n), "pxrd"), 94, 10_000),
    ("PHASE_FACTORS", lambda s, n: s.on(scattered("C", n, (1, 1, LONGEST_EDGE)), "pxrd"), 120, 1000),
    ("UFF_PAIRS", lambda s, n: s.on(lone("Cu", 0.5), "optimize", [n, n, 9]), 8, 30),
    ("UFF_ANGLES", lambda s, n: s.on(lone("C", 0.5), "uff_energy", [n, n, n]), 8, 12),
    ("UFF_METAL_PATHS", lambda s, n: s.on(LAYERS, "uff_energy", [n, 1, 1]), 19, 150),
    ("PAINTED_SAMPLES", lambda s, n: s.on(scattered("Cs", n, 5), "render", **LARGEST_PNG), 2400, 7000),
]
SLOW_SIZES = [
    ("INPUT_LINES", lambda s, n: s.load("ATOM  " + "\n" * n), 4_000_001, 30_000_000),
    ("CIF_TAGS", lambda s, n: s.load("data_a\n" * n), 500_001, 1_200_000),
    ("OPEN_DOCUMENTS", many_documents, 101, None),
    ("INPUT_WORDS", lambda s, n: s.load(("1 " * 1000 + "\n") * n), 8001, 20_000),
    ("OPEN_ATOMS", many_open_atoms, 1, None),
    ("BONDS", lambda s, n: s.on(lone("C", 0.5), "bonds", [n, n, n]), 26, 38),
    ("BONDS", lambda s, n: s.on(lone("C", 0.5), "render", [n, n, n]), 26, 38),
    ("RING_STEPS", lambda s, n: s.on(lone("C", 0.6), "rings", [n, n, n], max_size=24), 2, None),
    ("PERIODIC_IMAGES", lambda s, n: s.on(scattered("C", n, 5.3), "porosity"), 78_200, None),
    ("TESSELLATED_SPHERES", lambda s, n: s.on(scattered("Cs", n, 5.3), "porosity"), 39_500, None),
    ("DRAWN_ATOMS", lambda s, n: s.on(lone("Cu", 4), "render", [1, 1, n]), 100_000, 200_000),
]


def trials(rows, *marks):
    return [
        pytest.param(name, trial, argument, near, id=f"{name}-{'just' if near else 'far'}", marks=marks)
        for name, trial, just, far in rows
        for argument, near in ((just, True), (far, False))
        if argument
    ]


def excess(answer, size):
    """How many times the limit the refused work was."""
    assert answer.get("code") == "limit_exceeded", str(answer)[:300]
    pattern = rf"That needs ([\d,]+) {size.what}, and the limit is {size.refuse:,}\. \w.+\."
    found = re.fullmatch(pattern, answer["message"])
    assert found, answer["message"]
    return int(found[1].replace(",", "")) / size.refuse


@pytest.mark.parametrize(
    ("name", "trial", "argument", "near"), trials(QUICK_SIZES) + trials(SLOW_SIZES, slow)
)
def test_a_size_past_its_limit_is_refused(server, name, trial, argument, near):
    times = excess(trial(server, argument), getattr(_limits, name))
    assert 1 < times < 1.1 if near else times >= 2


def test_every_size_has_a_trial():
    tried = {getattr(_limits, name) for name, *_ in QUICK_SIZES + SLOW_SIZES}
    assert set(_limits.SIZES) - tried == {_limits.SCRIPT_STEPS, _limits.SCRIPT_RESULTS}  # These are below.


def columns(count):
    return f"1\nProperties=species:S:1:pos:R:3:a:R:{count - 4}\nC 0 0 0\n"


@pytest.mark.parametrize(
    ("text", "just", "far", "words"),
    [
        (lambda n: "#\n" + "1" * n, _text.MAX_LINE_CHARACTERS + 1, 30_000_000, "Line 2 has over"),
        (lambda n: cif(5, [f"C {'1' * n} 0 0"]), _cif.MAX_VALUE_CHARACTERS + 1, 900_000, "_fract_x has over"),
        (
            lambda n: cif(5, [], LISTED + "x,y,z\n" * n),
            _cif.MAX_LISTED_OPERATIONS + 1,
            10**6,
            "each only once",
        ),
        (lambda n: cif(5, [], f"{LARGEST_GROUP}\nx+1/{n},y,z"), 4, 24, f"{_groups.MAX_OPERATIONS} members"),
        (lambda n: cif(5, [], f"{LISTED}x+{n}*y,y,z"), 1, 1000, "no space group"),
        (columns, _atom_lists.MAX_XYZ_COLUMNS + 1, 10**9, "announces over"),
        (lambda n: f"1\n\nC {n} 0 0\n", _atom_lists.MAX_COORDINATE, 1e300, "sensible number"),
        (lambda n: cif(5, [f"C {n} 0 0"]), _deposited.MAX_MAGNITUDE, 1e300, "sensible number"),
        (lambda n: lone("C", n), LONGEST_EDGE + 1, 1e300, "each length must be"),
        (lambda n: lone("C", n), _deposited.SHORTEST_EDGE - 0.001, 1e-300, "each length must be"),
        (lambda n: cif(5, [], f"_cell_angle_gamma {n}"), 1.14, 1e-9, "no volume"),
        (lambda n: lone("C", 5) + f"\n_atom_site_occupancy {n}", 2.001, 1e300, "Give a fraction"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_past_a_fixed_limit_is_refused(server, text, just, far, words):
    for argument in (just, far):
        assert words in server.load(text(argument))["message"]


RANGED = [(verb.name, each) for verb in VERBS.values() for each in verb.parameters if each.bounds != (0, 0)]


@pytest.mark.parametrize(("verb", "parameter"), RANGED, ids=[each.name for _, each in RANGED])
def test_a_parameter_past_its_range_is_refused(server, verb, parameter):
    low, high = parameter.bounds
    whole = [low - 1, high + 1, high * 10_000]
    values = {
        "number": lambda: [math.nextafter(low, -1), math.nextafter(high, math.inf), 1e300],
        "integer": lambda: [*whole, 10**400],
        "triple": lambda: [[n, 1, 1] for n in (*whole, 10**400)],
        "indices": lambda: [[n] for n in (*whole, 10**400)],
        "string": lambda: ["a" * n for n in whole],
    }[parameter.kind]()
    for value in values:
        answer = server.call(verb, **{parameter.name: value})
        assert answer["code"] == "invalid_argument" and answer["message"].startswith(
            f"{parameter.name} must be"
        )


def test_a_supercell_cannot_pass_the_longest_edge(server):
    for edge in (LONGEST_EDGE / 100 + 1, LONGEST_EDGE):
        server.load(lone("C", edge))
        assert "A cell edge may be" in server.call("supercell", repeats=[100, 1, 1])["message"]


def test_no_spacing_is_advised_that_would_be_refused(server):
    assert "No allowed spacing" in server.on(lone("C", LONGEST_EDGE), "porosity")["message"]


@slow
@pytest.mark.parametrize("verb", ["info", "rings", "hydrogens", "optimize", "render"])
def test_the_largest_cell_costs_nothing_where_only_atoms_count(server, verb):
    assert "kind" in server.on(lone("C", LONGEST_EDGE), verb)


def test_history_forgets_its_far_end(server):
    server.load(QUARTZ_CIF)
    warned = ["warnings" in server.call("wrap") for _ in range(_open_documents.MAX_STEPS + 50)]
    assert warned.index(True) == len(server.call("history")["entries"]) == _open_documents.MAX_STEPS


@slow
def test_history_holds_a_bounded_number_of_atoms(server):
    fill(server)
    for _ in range(7):
        server.call("wrap")
    assert len(server.call("history")["entries"]) == _open_documents.MAX_REMEMBERED_ATOMS // 200_000


@pytest.mark.parametrize(
    ("line", "size"),
    [
        ("supercell quartz.cif --repeats 1000000 1000000 1000000", _limits.ATOMS),
        ("porosity quartz.cif --spacing 0.001", _limits.GRID_POINTS),
        ("supercell quartz.cif --repeats 1000000x1000000x1000000 --limits warn_only", _limits.ATOMS),
        ("info sparse.cif", _limits.INPUT_BYTES),
        ("script sparse.cif", _limits.INPUT_BYTES),
        ("info -", _limits.INPUT_BYTES),
    ],
)
def test_a_single_command_refuses_likewise(tmp_path, line, size):
    (tmp_path / "quartz.cif").write_text(QUARTZ_CIF)
    with open(sparse(tmp_path / "sparse.cif", GIGABYTE), "rb") as stdin:
        answer, code = answer_of(tmp_path, *line.split(), stdin=stdin)
    assert code == 2 and excess(answer, size) > 1


@pytest.mark.parametrize("steps", [_limits.SCRIPT_STEPS.refuse + 1, 100_000])
def test_a_script_of_too_many_steps_is_refused(tmp_path, steps):
    (tmp_path / "steps.json").write_text(script(*[("history", {})] * steps))
    assert excess(answer_of(tmp_path, "script", "steps.json")[0], _limits.SCRIPT_STEPS) > 1


@slow
def test_a_script_stops_when_its_results_are_too_many(tmp_path):
    start = [("load", {"text": QUARTZ_CIF}), ("supercell", {"repeats": [10, 10, 10]})]
    (tmp_path / "steps.json").write_text(script(*start, *[("bonds", {})] * 9000))
    answer, _ = answer_of(tmp_path, "script", "steps.json")
    assert 1 < excess(answer, _limits.SCRIPT_RESULTS) < 1.1 and answer["step"] == len(answer["results"]) + 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (lambda: "[" + "0," * _wire.MAX_JSON_MARKS + "0]", "commas and brackets"),
        pytest.param(lambda: "[" + "[]," * 10_000_000 + "0]", "commas and brackets", marks=slow),
        (lambda: "[" * 500_000, "not valid JSON"),
    ],
    ids=["just", "far", "deep"],
)
def test_too_much_json_is_refused(tmp_path, text, words):
    (path := tmp_path / "steps.json").write_text(text())
    assert words in answer_of(tmp_path, "script", path.name)[0]["message"]
    with open(path, "rb") as stdin:
        assert words in answer_of(tmp_path, "mcp", stdin=stdin)[0]["error"]["message"]
    path.unlink()


@slow
@pytest.mark.parametrize("size", [_mcp.MAX_LINE_BYTES + 1, GIGABYTE])
def test_too_long_a_message_is_refused(tmp_path, size):
    with open(sparse(tmp_path / "line", size), "rb") as stdin:
        answer, code = answer_of(tmp_path, "mcp", stdin=stdin)
    assert code == 0 and f"{_mcp.MAX_LINE_BYTES:,} bytes" in answer["error"]["message"]


@slow
@pytest.mark.parametrize("line", ["supercell a.cif --repeats 999 999 99 --limits warn_only", "load a.xyz"])
def test_allowed_work_that_outgrows_the_memory_says_so(tmp_path, line):
    (tmp_path / "a.cif").write_text(QUARTZ_CIF)
    (tmp_path / "a.xyz").write_text("200000\n\n" + ("C" + " 0.123" * 38 + "\n") * 200_000)
    answer, code = answer_of(tmp_path, *line.split(), memory=GIGABYTE * 2 // 3)
    assert code == 2 and "ran out of memory" in answer["message"]
