"""The import graph of `crystalcode/`, counting imports inside functions and those for types."""

import ast
import re
from functools import cache

from tests.support.product import ROOT

ENGINE = "crystalcode.engine"
# Each imports only those before it.
LAYERS = """
    config contract workspace store models library shell undo work_trees arguments tool outside_tools editing
    web approvals running pursuit compaction tools mcp extensions agent commands completion notifier jobs
    controller
""".split()  # noqa: SIM905
FRONT_ENDS = ("crystalcode.run", "crystalcode.sdk", "crystalcode.terminal", "crystalcode.bridge")
MOST_FILES_IN_A_CIRCLE = 3


@cache
def graph():
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (ROOT / "crystalcode").rglob("*.py")
    }

    def imported(path):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                members = (f"{node.module}.{alias.name}" for alias in node.names)
                yield from (member if member in paths else node.module for member in members)

    return {name: {each for each in imported(path) if each in paths} - {name} for name, path in paths.items()}


def rank(module):
    return len(LAYERS) if module == ENGINE else LAYERS.index(module.split(".")[2])


def upward_imports():
    return [
        f"{module} imports {other}"
        for module, others in sorted(graph().items())
        for other in sorted(others)
        if module.startswith(ENGINE) and other.startswith(ENGINE) and rank(other) > rank(module)
    ]


def circles():
    def reachable(start):
        found, pending = set(), [start]
        while pending:
            new = graph()[pending.pop()] - found
            found |= new
            pending += new
        return found

    reach = {module: reachable(module) for module in graph()}
    return {frozenset(other for other in reach[module] if module in reach[other]) for module in reach} - {
        frozenset()
    }


def reaches_past_the_face():
    return [
        f"{module} imports {other}"
        for module, others in sorted(graph().items())
        for other in sorted(others)
        if module.startswith(FRONT_ENDS)
        and other.startswith(f"{ENGINE}.")
        and other.split(".")[2] != "contract"
    ]


def test_the_graph_holds_imports_in_functions_and_for_types():
    assert f"{ENGINE}.agent.children" in graph()[f"{ENGINE}.agent.calls"]
    assert f"{ENGINE}.controller" in graph()[ENGINE]


def test_each_part_of_the_engine_imports_only_those_below_it():
    assert {module.split(".")[2] for module in graph() if module.startswith(f"{ENGINE}.")} == set(LAYERS)
    assert upward_imports() == []


def test_no_circle_has_more_than_three_files():
    assert [sorted(circle) for circle in circles() if len(circle) > MOST_FILES_IN_A_CIRCLE] == []


def test_front_ends_import_only_the_face_and_the_contract():
    assert reaches_past_the_face() == []


def test_the_architecture_page_lists_the_layers_in_their_order():
    page = (ROOT / "docs/architecture.md").read_text().partition("## The engine's layers")[2]
    assert re.findall(r"(?m)^\| `(\w+)(?:/|\.py)` \|", page.partition("\n## ")[0]) == LAYERS
