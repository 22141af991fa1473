"""Manifests, the overlay, names, approval and trust: what holds under either runner."""

import json
import shutil

import pytest

from crystalcode.engine.contract.risk import Authority, Risk
from tests.support.dialects import Say, call
from tests.support.product import ROOT

ECHO = {"runner": "exec", "command": ["echo"], "description": "Echo.", "schema": {}}
ONE = {"name": "one", "description": "One.", "schema": {}}
MANY = {"runner": "exec", "command": ["echo"], "tools": [ONE]}
PATHS = {**ECHO, "command": ["cat"], "schema": {"properties": {"p": {}}}, "pathArguments": ["p"]}
DOTNET = {"runner": "dotnet", "assembly": "Query.dll"}
MARKING = {
    "tools.json": {"runner": "python", "module": "m"},
    "m.py": """
        import pathlib
        from crystalcode.api import tool
        pathlib.Path(__file__).with_name("ran").touch()
        @tool
        def marked(): "Mark."
    """,
}


@pytest.fixture
def install(product):
    def installed(name, manifest=ECHO, project=False, **fields):
        return product.extend(f"tools/{name}", {"tools.json": {**manifest, **fields}}, project)

    return installed


def offered(agent):
    built_in = agent.session.services.toolbox.built_in
    return [spec.name for spec in agent.session.request().tools if spec.name not in built_in]


INVALID = [
    ("{", "not valid JSON"),
    ("[]", "must hold one object"),
    ({}, "runner is missing"),
    ({**ECHO, "runner": "node"}, "runner must be exec or python"),
    (DOTNET, "Its runner is dotnet"),
    ({**ECHO, "enabled": 1}, "enabled must be"),
    *(({**ECHO, "timeoutSeconds": bad}, "timeoutSeconds must be") for bad in (0, 4294968, "never", True)),
    *(({**ECHO, "catalogs": bad}, "catalogs must be") for bad in ([], ["play"], "work")),
    ({**ECHO, "approval": "never"}, "approval must be inherit or always"),
    ({**ECHO, "pathArguments": "p"}, "pathArguments must be"),
    *(({**ECHO, "command": bad}, "command is missing") for bad in (None, [], [""])),
    *(({**ECHO, "command": bad}, "command must be a list") for bad in ("echo hi", ["echo", 1])),
    *(({**ECHO, "command": [bad]}, "command leaves the set's") for bad in ("../x", "a/../../x")),
    ({**ECHO, "description": " "}, "description must be"),
    *(({**ECHO, "schema": bad}, "schema must be") for bad in (None, [], {"type": "array"}, {"required": 1})),
    ({**ECHO, "argv": {"a": 1}}, "argv.a must be"),
    ({**ECHO, "output": "json"}, "output must be text or content"),
    ({**ECHO, "tools": [ONE]}, "description belongs to a tool"),
    ({**MANY, "tools": []}, "tools is empty"),
    ({**MANY, "tools": {"one": ONE}}, "tools must be a list"),
    ({**MANY, "tools": [ONE, "two"]}, "tools[1] must be an object"),
    ({**MANY, "tools": [ONE, ONE]}, "tools[1].name is used twice"),
    *(({**MANY, "tools": [{**ONE, "name": bad}]}, "name must be") for bad in ("1a", "a.b", "a" * 65)),
    ({"runner": "python"}, "module is missing"),
    *(({"runner": "python", "module": bad}, "module must name") for bad in ("gone", "../zz/m.py")),
    ({"runner": "python", "module": "m", "output": "text"}, "output is for the exec runner"),
]


def test_an_invalid_set_is_skipped_with_a_note_and_the_others_load(product, install, open_agent):
    cases = {f"bad{n}": case for n, case in enumerate(INVALID)}
    cases |= {"a.b": (ECHO, "may hold no dot"), "1st": (ECHO, "Its name is")}
    for name, (manifest, _) in cases.items():
        product.extend(f"tools/{name}", {"tools.json": manifest, "m.py": ""})
    product.extend("tools/empty", {"README": ""})
    cases["empty"] = (None, "It has no tools.json")
    product.extend("tools/zz", {"tools.json": ECHO, "m.py": ""})
    agent = open_agent()
    notes = {line.split()[4][:-1]: line for line in agent.notes.splitlines()}
    assert {name: notes.get(name) for name, (_, why) in cases.items() if why not in notes.get(name, "")} == {}
    assert offered(agent) == ["zz", "query"] and len(notes) == len(cases)


def test_valid_forms(install, product, open_agent):
    install("root", {**ECHO, "name": "ignored"}, unknown=1, timeoutSeconds=4294967)
    install("a.b", MANY, timeoutSeconds="unlimited")
    install("off", {"enabled": False})
    loose = '\ufeff{"Runner": "Exec", // Why.\n"command": ["echo"], "description": "D.", "schema": {},}'
    product.extend("tools/loose", {"tools.json": loose})
    agent = open_agent()
    assert offered(agent) == ["one", "loose", "root", "query"] and not agent.notes
    assert agent.succeeds("root") == agent.succeeds("one") == "\n"


@pytest.mark.parametrize(
    ("manifest", "note"),
    [
        ({**ECHO, "pathArgument": ["p"]}, "is pathArguments meant?"),
        ({**PATHS, "pathArguments": ["pp"]}, "names the argument pp, which no schema has"),
        ({**ECHO, "argv": {"x": "-x"}}, "names the argument x"),
        ({**MANY, "tools": [{**ONE, "timeoutSeconds": 5}]}, "tools[0].timeoutSeconds is ignored there"),
    ],
)
def test_a_likely_slip_gets_a_note_and_the_set_loads(install, open_agent, manifest, note):
    install("one", manifest)
    agent = open_agent()
    assert agent.notes.startswith("Tool set 'one': ") and note in agent.notes and "one" in offered(agent)


def test_a_tools_terms_replace_the_sets(install, open_agent):
    two = {**ONE, "name": "two", "catalogs": ["plan"], "approval": "inherit"}
    install("set", MANY, catalogs=["work"], approval="always", tools=[ONE, two])
    work, plan = open_agent("default"), open_agent("default", mode="plan")
    assert (offered(work), offered(plan)) == (["one", "query"], ["two", "query"])
    assert work.succeeds("one") and "not available" in work.fails("two") and "declined" in plan.fails("two")


def test_a_projects_set_replaces_the_homes_even_if_off_or_broken(install, open_agent):
    for name, fields in {
        "a": {"command": ["echo", "mine"]},
        "b": {"enabled": False},
        "c": {"runner": 1},
    }.items():
        install(name)
        install(name, project=True, **fields)
    install("d")
    agent = open_agent()
    assert offered(agent) == ["a", "d", "query"] and agent.succeeds("a") == "mine\n"
    rows = ("a Home replaced", "a Project loaded a", "b Project disabled", "c Project skipped")
    assert all(row in agent.command("/tools") for row in rows)


def test_names_go_to_built_ins_even_if_disabled_then_to_the_first_set(product, install, open_agent):
    product.configure(disabledBuiltInTools={"work": ["bash"]})
    product.extend("skills/tidy", {"SKILL.md": "---\nname: tidy\ndescription: Tidy.\n---\nTidy."})
    install("bash")
    install("first", MANY, command=["echo", "first"])
    install("second", MANY, tools=[ONE, {**ONE, "name": "two"}])
    agent = open_agent()
    agent.turn(Say("ok"))
    names = [spec.name for spec in agent.session.request().tools]
    assert names[-4:] == ["one", "two", "query", "skill"] and "bash" not in names
    assert agent.succeeds("one") == "first\n"
    assert agent.notes.splitlines() == [
        f"Omitted the tool {tool} of the tool set {owner}: that name is taken."
        for tool, owner in (("bash", "bash"), ("one", "second"))
    ]


@pytest.mark.parametrize(
    ("project", "approval", "config", "asks"),
    [
        (False, "always", {}, False),
        (False, "inherit", {}, True),
        (False, "always", {"home": "host"}, True),
        (True, "always", {}, True),
        (True, "always", {"project": "author"}, False),
    ],
)
def test_always_counts_only_from_an_author(product, install, open_agent, project, approval, config, asks):
    product.configure(externalToolApproval=config)
    install("echo", project=project, approval=approval)
    agent = open_agent("edit")
    assert agent.call("echo").ok != asks
    assert [p.assessment[:2] for p in agent.proposals] == [(Risk.WRITE, Authority.WORKSPACE)] * asks


def test_paths_are_fenced_and_arrive_absolute(product, install, open_agent):
    install("cat", PATHS, approval="always")
    (product.workspace / "link").symlink_to(product.user)
    agent, top = open_agent("default"), product.workspace
    for given, got in (("a/../b", f"{top}/b"), (["-x", "."], [f"{top}/-x", str(top)]), (None, None)):
        assert json.loads(agent.succeeds("cat", p=given, other="b")) == {"p": got, "other": "b"}
    assert "credential path" in agent.fails("cat", p=["a", "~/.ssh/id"])
    assert "must be a path" in agent.fails("cat", p={"a": "b"}) and not agent.proposals
    for given in ("../x", "link/x", ["a", "~/x"], ".git/config"):
        assert "declined" in agent.fails("cat", p=given)
    reach = [p.assessment.authority for p in agent.proposals]
    assert reach == [*[Authority.OUTSIDE_WORKSPACE] * 3, Authority.PRIVILEGED_ESCALATION]
    assert "credential path" in open_agent("full").fails("cat", p="~/.crystal/credentials.json")


def test_the_tools_command(product, install, open_agent):
    agent = open_agent("default")
    folder = install("echo", approval="always", mine=1)
    assert "echo Home not loaded" in agent.command("/tools") and offered(agent) == ["query"]
    assert "echo Home loaded echo" in agent.command("/tools reload") and agent.succeeds("echo")
    assert "Approval always\nTools echo\nState loaded" in agent.command("/tools show ECHO")
    assert "home host, project host" in agent.command("/tools home host") and agent.fails("echo")
    assert product.load("config.json")["externalToolApproval"] == {"home": "host"}
    assert "echo Home disabled" in agent.command("/tools disable echo") and offered(agent) == ["query"]
    assert json.loads((folder / "tools.json").read_text()).items() >= {"enabled": False, "mine": 1}.items()
    assert "Tool sets are off" in agent.command("/tools off") and offered(agent) == []
    assert "use /tools on" in agent.command("/tools home enable echo") and offered(agent) == []
    assert "are on" in agent.command("/tools on") and offered(agent) == ["echo", "query"]
    assert "Choose from query, echo" in agent.refuses("/tools show other")
    assert all("Use /tools" in agent.refuses(f"/tools {words}") for words in ("home", "author", "enable"))


def test_crystal_tools_lists_and_switches_without_running_anything(product, install):
    product.save("trusted.json", {"directories": []})
    assert product.command("tools", "list").out == "No tool sets.\nBundled: query\n"
    home = install("m", catalogs=["work"])
    project = product.extend("tools/m", MARKING, project=True)
    broken = product.extend("tools/broken", {"tools.json": "{"})
    config = (product.home / "config.json").read_text()
    assert product.command("tools", "disable", "m").out == "Disabled the tool set m.\n"
    assert "replaces it" in product.command("tools", "enable", "m", "--source", "home").out
    refused = product.command("tools", "disable", "broken")
    assert refused.code == 1 and "left as it is" in refused.err and (broken / "tools.json").read_text() == "{"
    listing = product.command("tools", "list", "--format", "text").out
    head, first, *rows = (" ".join(line.split()) for line in listing.splitlines())
    assert head == "Directory Source Enabled Effective Path Runner Catalogs Approval Tools"
    assert first.startswith("broken Home - Yes") and "not valid JSON" in first
    assert rows[:2] == [
        f"m Home Yes No {home} exec Work inherit m",
        f"m Project No Yes {project} python Plan+Work inherit those of m",
    ]
    assert not (project / "ran").exists() and (product.home / "config.json").read_text() == config


@pytest.mark.parametrize(
    ("trusted", "flags", "code", "names"),
    [
        (False, [], 4, set()),
        (False, ["--workspace-trust", "restricted"], 0, {"echo", "query"}),
        (False, ["--workspace-trust", "off"], 0, {"echo", "marked", "query"}),
        (True, ["--external-tools", "off"], 0, set()),
    ],
)
def test_a_projects_code_runs_only_when_allowed(product, server, install, trusted, flags, code, names):
    product.save("trusted.json", {"directories": [str(product.workspace)] * trusted})
    folder, seen = product.extend("tools/m", MARKING, project=True), []
    install("echo")
    assert product.run(lambda asked: seen.extend(asked.tool_names) or Say("ok"), flags=flags).code == code
    assert {"echo", "marked", "query"} & set(seen) == names
    assert (folder / "ran").exists() == ("marked" in names)


def test_a_restricted_session_cannot_be_reloaded_into_a_projects_set(product, open_agent):
    product.save("trusted.json", {"directories": []})
    folder = product.extend("tools/m", MARKING, project=True)
    agent = open_agent(trust="restricted")
    assert "Project" not in agent.command("/tools reload") and agent.refuses("/tools enable m")
    assert not (folder / "ran").exists()


def test_a_move_takes_up_the_new_workspaces_sets_once_it_is_trusted(product, install, open_agent):
    other = product.user / "other"
    folder = shutil.move(product.extend("tools/m", MARKING), other / ".crystal/tools/m")
    install("echo", project=True)
    agent = open_agent()
    assert "trust" in agent.refuses(f"/cd {other}") and not (folder / "ran").exists()
    product.save("trusted.json", {"directories": [str(other)]})
    agent.command(f"/cd {other}")
    assert offered(agent) == ["marked", "query"]


def test_query_is_there_unasked_and_fenced(product, open_agent):
    product.write("a.json", '{"v": 1.50}')
    agent = open_agent("default", mode="plan")
    agent.turn(call("query", path="a.json", selector="/v"), Say("ok"))
    assert agent.session.thread.items[-2].text == "1.50" and not agent.proposals and not agent.notes
    assert "credential path" in agent.fails("query", path="~/.crystal/credentials.json")
    for outside in ("../a.json", "~/.crystal/providers.json"):
        assert "declined" in agent.fails("query", path=outside)
    assert not (product.workspace / ".crystal").exists()


@pytest.mark.parametrize("rival", [None, DOTNET, {**DOTNET, "enabled": False}, {"runner": 1}])
def test_query_outlives_a_namesake_that_cannot_load_and_can_be_switched(product, install, open_agent, rival):
    if rival:
        install("query", rival)
    agent = open_agent()
    assert offered(agent) == ["query"] and "query Bundled loaded" in agent.command("/tools")
    agent.command("/tools disable query")
    assert offered(agent) == [] and product.load("disabled.json") == {"version": 1, "tools": ["query"]}
    agent.command("/tools enable query")
    assert offered(agent) == ["query"]


def test_a_set_named_query_replaces_it(product, install, open_agent):
    install("query", command=["echo", "mine"])
    agent = open_agent()
    assert agent.succeeds("query") == "mine\n" and not agent.notes
    install("query", project=True, enabled=False)
    assert "query Bundled replaced" in agent.command("/tools reload") and offered(agent) == []


def test_the_frozen_switches_open_and_a_newer_file_is_left_alone(product, open_agent):
    shutil.copy(ROOT / "fixtures/home-1/disabled.json", product.home)
    agent = open_agent()
    assert offered(agent) == [] and not agent.notes
    agent.command("/tools enable query")
    assert product.load("disabled.json") == {"version": 1, "tools": [], "plugins": ["audit"]}
    product.save("disabled.json", {"version": 2})
    assert "Upgrade" in agent.command("/tools reload") and "Upgrade" in agent.refuses("/tools enable query")
    assert offered(agent) == [] and product.load("disabled.json") == {"version": 2}
