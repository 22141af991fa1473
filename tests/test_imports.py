"""The import graph, and what each kind of start-up loads."""

import ast
import subprocess
import sys

import pytest

from tests.support.dialects import Say
from tests.support.product import ROOT

BELOW = {
    "display": set(),
    "base": set(),
    "conversation": {"base"},
    "api": {"base", "conversation"},
    "query": {"base", "api"},
    "xtal": {"base", "api"},
    "providers": {"base", "conversation"},
    "engine": {"base", "conversation", "api", "providers"},
    "run": {"base", "conversation", "providers", "engine"},
    "sdk": {"base", "conversation", "api", "providers", "engine"},
    "terminal": {"base", "conversation", "engine", "display"},
    "bridge": {"base", "conversation", "providers", "engine"},
    "cli": {"base", "conversation", "providers", "engine", "run", "bridge", "terminal", "xtal"},
    "__main__": {"cli"},
    "__init__": set(),
}
PACKAGES = {
    "httpx": {"providers"},
    "httpcore": {"providers"},
    "certifi": {"providers"},
    "orjson": {"providers", "query"},
    "docopt": {"cli"},
    **{name: {"xtal"} for name in ("ase", "gemmi", "numpy", "PIL", "scipy", "spglib")},
    **{name: {"display"} for name in ("wcwidth", "pyte")},
    **{name: {"display", "engine"} for name in ("markdown_it", "pygments")},  # The engine, for a web page.
}
SOURCES = [path for package in ("crystalcode", "display") for path in (ROOT / package).rglob("*.py")]


def layer(parts):
    own = parts[0] if parts[0] != "crystalcode" else [*parts, "__init__"][1]
    return "__init__" if own == "__version__" else own


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_one_way():
    wrong = []
    for path in SOURCES:
        own = layer(path.relative_to(ROOT).with_suffix("").parts)
        for name in imports(path):
            top = name.partition(".")[0]
            if top in ("crystalcode", "display"):
                allowed = layer(name.split(".")) in {own, "__init__"} | BELOW[own]
                allowed = allowed and (own, top) != ("display", "crystalcode")
            else:
                allowed = top in sys.stdlib_module_names or own in PACKAGES.get(top, ())
            if (
                not allowed or top == "curses" or (top == "asyncio" and own != "sdk")
            ):  # Its caller may use it.
                wrong.append(f"{path.relative_to(ROOT)} imports {name}")
    assert len(SOURCES) > 50
    assert not wrong


def test_the_engine_neither_prints_nor_reads_keys():
    for path in (ROOT / "crystalcode/engine").rglob("*.py"):
        calls = [n.func for n in ast.walk(ast.parse(path.read_text())) if isinstance(n, ast.Call)]
        assert not {func.id for func in calls if isinstance(func, ast.Name)} & {"print", "input"}, path


def loaded(product, *arguments):
    command = [sys.executable, "-X", "importtime", "-m", "crystalcode", *arguments]
    done = subprocess.run(command, env=product.env, cwd=product.workspace, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


@pytest.mark.parametrize("argument", ["--version", "--help"])
def test_version_and_help_load_no_engine(product, argument):
    modules = loaded(product, argument)
    assert "crystalcode.cli.parse" in modules
    assert not modules & {"httpx", "orjson", "crystalcode.engine.agent"}
    # Python 3.10's `platform`, which names the system, imports it.
    assert "subprocess" not in modules or (argument == "--version" and sys.version_info < (3, 11))


def test_a_run_loads_one_codec_and_no_screen(product):
    product.server.script.append(Say("ok"))
    modules = loaded(product, "run", "hello")
    assert "crystalcode.providers.chat" in modules
    unwanted = {
        "display",
        "pygments",
        "markdown_it",
        "wcwidth",
        "asyncio",
        "difflib",
    }
    if sys.version_info >= (3, 11):  # Before that, orjson loads it by way of `uuid` and `platform`.
        unwanted.add("subprocess")
    assert not modules & {*unwanted, "crystalcode.providers.anthropic", "crystalcode.providers.model_list"}
    lazy = ("engine.mcp", "query._", "api._plugins", "engine.extensions.plugins.plugin", "base.stdio_capture")
    assert not modules & {"importlib.metadata", "anyio", "idna", "certifi", "hashlib", "shutil"}
    assert [name for name in modules if name.removeprefix("crystalcode.").startswith(lazy)] == []
