import re

from crystalcode.cli import checkup
from crystalcode.engine.config.home import Home
from crystalcode.engine.models.selector import Choice
from crystalcode.engine.shell.sandbox import probe
from tests.support.product import KEY

SECRET = "hunter2hunter2"


def problems(outcome):
    return re.findall(r"(?m)^problem +(.*)", outcome.out)


def test_it_contacts_nothing_runs_nothing_writes_nothing_and_shows_no_secret(product, server):
    mark = product.workspace / "ran"
    code = f"open({str(mark)!r}, 'w')"
    product.extend("plugins/p", {"plugin.json": {"module": "p.py", "type": "P"}, "p.py": code})
    product.extend("tools/t", {"tools.json": {"runner": "python", "module": "t.py"}, "t.py": code})
    local = {"command": "touch", "args": [str(mark), SECRET], "env": {"TOKEN": SECRET}}
    remote = {"url": f"{server.origin}/{SECRET}", "headers": {"Authorization": SECRET}}
    product.save("mcp.json", {"mcpServers": {"local": local, "remote": remote}})
    product.save("credentials.json", {"openai": {"apiKey": SECRET}})
    (product.home / "credentials.json").chmod(0o644)
    product.configure(model="unlisted", plugins=True, mcp=True)  # A session would ask the server about it.
    before = sorted(product.user.rglob("*"))
    outcome = product.command("doctor")
    assert outcome.code == 0, outcome
    for said in (
        "p; not started",
        "query, t;",
        "local, remote;",
        "from the apiKey",
        "chmod 600",
        "is trusted",
    ):
        assert said in outcome.out, outcome
    address = server.url("openai").replace("//", f"//me:{SECRET}@") + f"?key={SECRET}"
    product.env |= {"CRYSTAL_BASE_URL": address, "CRYSTAL_API_KEY": SECRET}
    ad_hoc = product.command("doctor")
    assert "custom: from CRYSTAL_API_KEY" in ad_hoc.out
    assert not re.search(f"{SECRET}|{KEY}", repr(outcome) + repr(ad_hoc))
    assert (server.connections, mark.exists(), sorted(product.user.rglob("*"))) == (0, False, before)


def test_it_names_every_problem_and_no_misplaced_secret(product, server):
    mine = {"protocol": "openai", "baseUri": server.url("openai"), "apiKeyEnvironment": SECRET}
    product.save("providers.json", {"mine": mine})
    product.configure(provider="mine", mcp=True, aproval="full")
    listed = {"a": {"command": f"TOKEN={SECRET} serve"}, "b": {"url": "${UNSET}"}, "c": {"url": SECRET}}
    product.save("mcp.json", {"mcpServers": listed})
    product.extend("tools/t", {"tools.json": "{"})
    outcome = product.command("doctor")
    expected = ("MINE_API_KEY", "t: .*not valid JSON", "a: .*not found", "b: .*UNSET", "c: Its url")
    assert outcome.code == 1 and len(problems(outcome)) == len(expected), outcome
    assert all(map(re.search, expected, problems(outcome))), outcome
    assert "is approval meant?" in outcome.out and SECRET not in repr(outcome)


def test_a_broken_file_is_named_once_and_the_rest_is_checked(product):
    product.save("config.json", '{\n"approval": 3}')
    outcome = product.command("doctor")
    (problem,) = problems(outcome)
    assert outcome.code == 1 and "config.json, line 2: approval must be" in problem
    assert "is trusted" in outcome.out and "line by line" in outcome.out


def test_a_missing_sandbox_is_a_problem_only_if_it_is_wanted(product, monkeypatch):
    monkeypatch.setattr(probe, "support", lambda: probe.Support(0, "it needs Linux"))
    for sandbox, level in (("off", "note"), ("workspace", "problem")):
        product.configure(sandbox=sandbox)
        *_, last = checkup.findings(Home(), str(product.workspace), Choice(), online=False)
        assert last.level == level and "it needs Linux" in last.text


def test_a_dotnet_plugin_is_a_problem(product):
    product.extend("plugins/old", {"plugin.json": {"assembly": "a.dll", "type": "A"}})
    done = product.command("doctor")
    assert done.code == 1 and "old: A .NET plugin cannot load here" in done.out
