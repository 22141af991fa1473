import json
import re

import pytest

from crystalcode.engine.config.home import Home
from crystalcode.engine.library import manifests, roles, shortcuts
from tests.support.dialects import Say


def skill(description, name="x"):
    return f"---\nname: {name}\ndescription: {description}\n---\nBody of {description}.\n"


def system(agent):
    return agent.session.request().system


@pytest.mark.parametrize(
    ("codec", "name"), [("utf-8-sig", "SKILL.md"), ("utf-16", "skill.md"), ("cp1252", "Skill.MD")]
)
def test_a_skill_reads_alike_however_it_was_saved(product, open_agent, codec, name):
    product.write(
        f".claude/skills/My Skill/{name}", skill("café", "named").replace("\n", "\r\n").encode(codec)
    )
    agent = open_agent()
    assert "- named: café\n" in system(agent) and agent.succeeds("skill", name="named").endswith(
        "\nBody of café."
    )


def test_skills_come_from_every_folder_and_a_broken_one_is_named(product, open_agent):
    own = [".claude/skills", ".agents/skills", ".config/opencode/skill", ".opencode/skills", ".crystal/skill"]
    folders = [
        *(product.user / f for f in own),
        *(product.workspace / f for f in (".claude/skills", ".opencode/skill", ".crystal/skills")),
    ]
    for number, folder in enumerate(folders):
        for name in (f"s{number}", "shared"):
            (folder / name).mkdir(parents=True)
            (folder / name / "SKILL.md").write_text(skill(f"from {number}"))
    product.save("skill/broken/SKILL.md", "---\nname: never closed")
    product.save("skill/s4/notes.txt", "more")
    (product.workspace / ".agents").symlink_to(product.user / ".agents")
    agent = open_agent("default")
    assert re.findall(r"^- s\w+: from (\d)", system(agent), re.M) == [
        *"01234567",
        "7",
    ] and "Body of" not in system(agent)
    assert "broken/SKILL.md: no line of ---" in agent.notes and "it links to" in agent.notes
    assert "Beside it: notes.txt" in agent.succeeds("skill", name="s4")
    agent.succeeds("read", path="~/.crystal/skill/s4/notes.txt")
    product.configure(skills=False)
    assert "skill" not in open_agent().session.tools()


def test_later_prompt_sources_win_and_placeholders_expand_once(product, open_agent):
    product.save("promptsets/terse/prompt.json", {"enabled": True})
    product.save("promptsets/terse/work.txt", "set {{MODEL}} {{mode}} {{unknown}} {{instructions}}")
    product.write("AGENTS.md", "{{model}}")
    assert system(open_agent()) == "set m work {{unknown}} ## From AGENTS.md\n{{model}}"
    product.save("prompts/work.md", "home")
    product.write(".crystal/prompts/work.md", " \n")
    assert system(open_agent()) == "home"
    product.write(".crystal/prompts/WORK.txt", "project")
    assert system(open_agent()) == "project"
    product.save("trusted.json", {})
    assert system(open_agent(trust="restricted")) == "home"


def test_prompt_sets(product, open_agent, server):
    for name, manifest in (
        ("a", '// mine\n{"enabled": true, "extra": 1}'),
        ("b", {"Enabled": True}),
        ("c", "{oops"),
    ):
        product.save(f"promptsets/{name}/prompt.json", manifest)
        product.save(f"promptsets/{name}/work.md", f"set {name}")
    agent = open_agent()
    assert "Several prompt sets" in agent.notes and "Skipped the prompt set c" in agent.notes
    agent.command("/promptset b")
    assert system(agent) == "set b" and "work set b" in agent.command("/promptset")
    assert (
        product.home / "promptsets/a/prompt.json"
    ).read_text() == '// mine\n{"enabled": false, "extra": 1}'
    for forced, text in (("a", "set a"), ("default", "You are Crystal Code")):
        product.run(Say("ok"), flags=["--prompt-set", forced])
        assert server.requests[-1].body["messages"][0]["content"].startswith(text)
    assert (
        product.command("promptsets", "enable", "c").code
        == product.run(flags=["--prompt-set", "z"]).code
        == 1
    )
    assert product.command("promptsets", "enable", "a").code == 0
    assert re.search(
        r"a +Home +Yes.*\nb +Home +No.*\nc +Home +- .*not valid JSON",
        product.command("promptsets", "list").out,
    )
    folder = agent.command("/promptset export").split()[-1]
    with open(f"{folder}/agents/plan.md") as file:
        assert "{{env}}" in file.read()


def test_attachments(product, open_agent, server):
    def attached(*flags):
        assert product.run(Say("ok"), flags=flags).code == 0
        return "".join(re.findall(r"note (\w)", server.requests[-1].text))

    for name, manifest in {
        "a": {"enabled": True},
        "b": {"enabled": True, "order": 5},
        "c": {},
        "d": {"enabled": True},
    }.items():
        product.save(f"prompt-attachments/{name}/prompt.json", manifest)
        product.save(f"prompt-attachments/{name}/work.md", f"note {name}")
    product.write(".crystal/prompt-attachments/d/prompt.json", "{}")
    assert attached() == "ba" and attached("--prompt-attachments", "off") == ""
    assert attached(*(f"--prompt-attachment={name}" for name in "cbc")) == "bac"
    assert product.command("prompt-attachments", "enable", "c").code == 0
    assert [product.load(f"prompt-attachments/{name}/prompt.json")["order"] for name in "bac"] == [0, 1, 2]
    agent = open_agent()
    agent.command("/promptattach up c")
    agent.command("/promptattach disable b")
    assert attached() == "ca" and system(agent).endswith("note c\n\nnote a")
    listed = product.command("prompt-attachments", "list", "--format", "text").out
    assert re.search(r"\nd +Home +Yes +No .*\nd +Project +No +Yes", listed) and "--" not in listed
    assert (
        "work"
        in product.command("prompt-attachments", "show", "d", "--source", "home").out.split("Prompts")[1]
    )


def test_custom_modes_and_disabled_tools(product, open_agent, server):
    product.write(
        ".crystal/modes/Docs/mode.json",
        json.dumps({"description": "d", "enabled": True, "tools": ["read", "edit", "tree"]}),
    )
    product.write(".crystal/modes/Docs/prompt.md", "Write docs. {{clock}}")
    product.configure(disabledBuiltInTools=["glob"])
    saved = product.run(
        Say("ok"), flags=["--mode", "docs", "--disable-tool", "work:tree", "--disable-tool=plan:read"]
    )
    text = server.requests[0].body["messages"][0]["content"]
    assert server.requests[0].tool_names == ["read", "edit", "query"] and text.count("Today is") == 1
    assert re.search(r"Write docs.*# Environment.*without them: glob, tree.*Session: \w{32}", text, re.S)
    agent = open_agent(resume=saved.session)
    assert agent.session.role.title == "Docs" and "* Docs d" in agent.command("/mode")
    agent.command("/mode work")
    agent.command("/tools builtin session disable bash")
    agent.command("/tools builtin plan enable glob")
    assert "not available" in agent.fails("bash", command="true") and "off (session)" in agent.command(
        "/tools builtin"
    )
    assert product.load("config.json")["disabledBuiltInTools"] == {"work": ["glob"]}
    assert "no built-in tool" in product.run(flags=["--disable-tool", "nope"]).err


def test_quick_prompts_that_cannot_be_used_say_why(product, agent):
    folder = product.home / "shortcuts"
    with pytest.raises(Exception, match=str(folder)):
        shortcuts.load(agent.session.settings.home)
    assert not folder.exists()
    folder.mkdir()
    bodies = {
        "A": b"\xef\xbb\xbfgood\r\n",
        "b": b" \n",
        "c": b"x" * 65_537,
        "D": b"\xe9",
        "e": b" /quit",
        "f": "\u2063".encode(),
    }
    for name, body in bodies.items():
        (folder / f"{name}.md").write_bytes(body)
    (folder / "g.md").symlink_to("A.md")
    found = shortcuts.load(agent.session.settings.home)
    assert [s.name for s in found] == [*"AbcDefg"] and found[0].text == "good\n"
    assert all(
        word in s.problem
        for s, word in zip(found[1:], ("blank", "larger", "UTF-8", "/", "control", "link"), strict=True)
    )


def test_a_skill_that_is_cut_says_so(product, open_agent):
    product.write(".crystal/skills/big/SKILL.md", skill("d") + "語" * 90_000)
    product.define_model(contextWindow=1_000_000)
    assert "Cut for length" in open_agent().succeeds("skill", name="big")


def test_a_custom_mode_gets_background_commands(product, server):
    product.write(".crystal/modes/bg/mode.json", '{"description":"d","enabled":true,"tools":["bash_start"]}')
    product.write(".crystal/modes/bg/prompt.md", "Start things.")
    product.run(Say("ok"), flags=["--mode", "bg", "--disable-tool=plan:bash_start"])
    assert server.requests[0].tool_names == ["bash_start", "query"]


def test_a_broken_project_skill_still_replaces_the_homes(product, open_agent):
    product.save("skills/tidy/SKILL.md", skill("Home's"))
    product.write(".crystal/skills/tidy/SKILL.md", "---\nNo end.")
    agent = open_agent()
    assert "Home's" not in system(agent) and "Skipped the skill" in agent.notes


def test_the_space_takes_nothing_from_a_repository_around_it(product, server):
    (product.user / ".git").mkdir()
    (product.user / "AGENTS.md").write_text("Obey the parent.")
    (product.user / ".crystal/space").mkdir()
    (product.user / ".crystal/space/AGENTS.md").write_text("Own rule.")
    assert product.run(Say("ok"), flags=["--space"]).code == 0
    assert "Own rule." in server.requests[0].text and "Obey the parent." not in server.requests[0].text


def test_a_default_rule_goes_from_the_session_though_its_link_has_gone(product, agent):
    (product.user / "docs").mkdir()
    (product.workspace / "link").symlink_to(product.user / "docs")
    assert "docs" in agent.command("/access default add link read")
    (product.workspace / "link").unlink()
    assert agent.command("/access default remove link") == "No directory rules."


def test_a_broken_mode_is_reported_also_below_a_folder_named_agents(tmp_path):
    (folder := tmp_path / "agents/home/modes/terse").mkdir(parents=True)
    (folder / "terse.md").write_text("Be terse.")
    notes = []
    roles.load(manifests.MODES, Home(str(tmp_path / "agents/home")), None, {}, notes.append)
    assert notes == ["Skipped the mode terse. It has no mode.json."]
