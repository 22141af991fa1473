import re
from pathlib import Path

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
    assert "Cached input 80,000" in agent.command("/status") and "Cost $0.18" in agent.command("/status")
    assert "Retries" in agent.command("/status full") and "Retries" not in agent.command("/status")
    stats = agent.command("/stats all 7d tools 1")
    assert re.search(r"Sessions 2\n.*Tool calls 6\n.*Cost \$0.36\n.*list 4 █+$", stats, re.S)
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
