import os
import re
from pathlib import Path

import pytest

from tests.support.dialects import Say, call, sse
from tests.support.product import files_limited_to
from tests.support.server import Raw


def test_status_and_stats_show_cached_tokens_and_cost(product, open_agent):
    product.define_model(prices={"input": 2, "output": 10, "cachedInput": 0.5})
    usage = {
        "prompt_tokens": 100_000,
        "completion_tokens": 10_000,
        "prompt_tokens_details": {"cached_tokens": 80_000},
    }
    priced = Raw(sse({"choices": [{"delta": {"content": "ok"}, "finish_reason": "stop"}], "usage": usage}))
    for agent in (open_agent(), open_agent()):
        agent.turn(Say(calls=[("list", {}), ("list", {}), ("todoread", {})], tokens=None), priced)
    assert "Cached input 80,000" in agent.command("/status") and "Cost (estimate) ~$0.18" in agent.command(
        "/status"
    )
    assert "Retries" in agent.command("/status full") and "Retries" not in agent.command("/status")
    stats = agent.command("/stats all 7d tools 1")
    assert re.search(r"Sessions 2\n.*Tool calls 6\n.*Cost \(estimate\) ~\$0.36\n.*list 4 █+$", stats, re.S)
    assert "Use /stats" in agent.refuses("/stats week")
    assert product.run(priced).of("step_finish")[0]["usage"]["cachedTokens"] == 80_000


def test_export(product, open_agent):
    product.configure(exportDirectory="workspace")
    product.write("f", "```\nfenced\n```")
    agent = open_agent()
    assert agent.command("/export").startswith("Usage") and "nothing to export" in agent.refuses(
        "/export json"
    )
    agent.turn(call("read", path="f"), Say("Done."))
    path = Path(agent.command("/export markdown").split()[-1])
    assert path.parent == product.workspace / ".crystal/exports" and "You are Crystal" not in path.read_text()
    assert re.search(r"## User\n\ndo it.*### Result\n\n````\n.*## Assistant\n\nDone.", path.read_text(), re.S)
    with files_limited_to(100):
        assert "Cannot export" in agent.refuses('/export json "my file.json" --system')
    agent.command('/export json "my file.json" --system')
    assert "You are Crystal" in (path.parent / "my file.json").read_text()
    assert "exists" in agent.refuses('/export json "my file.json"')


@pytest.mark.parametrize("form", ["markdown", "json"])
def test_export_from_a_folder_whose_name_is_not_utf_8(product, open_agent, form):
    folder = product.workspace / os.fsdecode(b"caf\xe9")
    folder.mkdir()
    product.configure(workspaceTrust=False)
    agent = open_agent()
    agent.command(f"/cd {folder}")
    agent.turn(Say("Done."))
    assert "caf\ufffd" in Path(agent.command(f"/export {form}").split()[-1]).read_text()


def test_a_command_with_a_nul_is_refused(agent):
    assert all("NUL" in agent.refuses(line) for line in ("/access remove a\0", "/export json a\0"))


def test_the_space_is_always_trusted_and_never_listed(product, server):
    product.save("trusted.json", {})
    (product.user / ".git").mkdir()
    assert (
        product.run(
            call("write", path="f", contents=""), Say("ok"), flags=["--space", "--approval", "edit"]
        ).code
        == 0
    )
    assert f"Workspace: {product.home}/space" in product.command("space", stdin="/cd\n").out
    assert (product.home / "space/f").exists() and product.load("trusted.json") == {}
    assert product.command("space", "-w", ".").code == product.run(flags=["--space", "-w", "."]).code == 1


def test_stats_count_what_a_fork_copied_once(agent):
    agent.turn(call("list"), Say("One."))
    before = agent.command("/stats")
    agent.command("/fork")
    assert agent.command("/stats") == before.replace("Sessions 1", "Sessions 2")
    agent.turn(Say("Two."))
    assert re.search(r"Messages 2\nModel calls 3\nTool calls 1\n.*Input 300\n", agent.command("/stats"), re.S)
    assert "Use /stats" in agent.refuses("/stats 0d")


def test_status_shows_the_context_after_a_compaction(agent):
    agent.turn(Say("word " * 4000, tokens=(90_000, 10), step=9999))
    agent.server.script.append(Say("Short."))
    agent.command("/compact full")
    assert int(re.search(r"In context ([\d,]+)", agent.command("/status"))[1].replace(",", "")) < 5000


def test_a_resumed_log_is_made_private_again(product):
    session = product.run(Say("One.")).session
    (path := product.home / f"sessions/{session}.jsonl").chmod(0o644)
    assert product.run(Say("Two."), flags=["-r", session]).code == 0
    assert path.stat().st_mode & 0o777 == 0o600
