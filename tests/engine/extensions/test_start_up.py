"""A session with no extension of the user's pays for none."""

import subprocess
import sys

from crystalcode.engine.extensions.tool_sets import loading
from tests.support.dialects import Say

OURS = ("crystalcode.api", "crystalcode.query", "crystalcode.engine.extensions", "crystalcode.engine.mcp")


def test_a_plain_run_offers_query_and_loads_four_modules(product):
    product.server.script.append(Say("ok"))
    command = [sys.executable, "-X", "importtime", "-m", "crystalcode", "run", "hello"]
    done = subprocess.run(command, env=product.env, cwd=product.workspace, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    modules = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    ours = {name.rpartition(".")[2] for name in modules if name.startswith(OURS)}
    assert ours == {"extensions", "loader", "discovery", "bundled"}
    assert "query" in [tool["function"]["name"] for tool in product.server.requests[-1].body["tools"]]


def test_the_stand_in_says_what_the_real_query_does(agent):
    """After changing the tool's signature or docstring, change engine/extensions/bundled.py too."""

    def facts(tool):
        return {name: value for name, value in tool._asdict().items() if not callable(value)}

    [(entry, [stand_in], _)] = agent.session.services.extensions.sets
    real = loading.bundled_tool(agent.session, entry)
    assert stand_in.run is not real.run and facts(stand_in) == facts(real)
