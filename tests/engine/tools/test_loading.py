"""A tool's machinery loads at its first call."""

from tests.support.dialects import Say
from tests.test_imports import loaded

# What every run needs, to tell the model of its tools.
DECLARING = {
    *("background", "delegation", "edit", "finding", "images", "listing"),
    *("patch", "planning", "proposing", "read", "shell", "table", "web"),
}


def test_a_run_without_calls_loads_only_the_modules_that_declare_tools(product):
    product.server.script.append(Say("ok"))
    modules = loaded(product, "run", "hello")
    package = "crystalcode.engine.tools."
    assert {name.removeprefix(package) for name in modules if name.startswith(package)} == DECLARING
    machinery = {"store.own_commands", "editing", "workspace.search", "workspace.walk", "shell.processes"}
    if "crystalcode.engine.undo.coverage" in modules:  # On a busy machine undo looks ahead during the reply.
        machinery.remove("workspace.walk")
    assert not modules & {f"crystalcode.engine.{name}" for name in machinery}
