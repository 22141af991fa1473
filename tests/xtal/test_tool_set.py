"""The verbs inside Crystal Code: turning them on and off, approvals, the fence, and pictures."""

import json
import os

import pytest

from crystalcode.api import Context
from crystalcode.xtal import _install, _tool_set
from tests.support.dialects import Say, call
from tests.test_imports import loaded
from tests.xtal.sessions import EXAMPLES, KINDS, QUARTZ_CIF, script


@pytest.fixture
def enabled(product):
    product.write("quartz.cif", QUARTZ_CIF)
    _install.enable(str(product.home))


def files(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_on_then_every_verb_in_a_turn_then_off(product, server):
    before = files(product.home)
    assert [product.command("xtal", "enable").code for _ in range(2)] == [0, 0]
    product.write("quartz.cif", QUARTZ_CIF)
    calls = [(f"xtal_{name}" + "_file" * (name == "render"), arguments) for name, arguments in EXAMPLES]
    turn = [call("skill", name="xtal"), *(Say(calls=[each]) for each in calls), Say("Done.")]
    outcome = product.run(*turn, flags=["--approval", "full"])
    skill, *uses = outcome.of("tool_use")
    assert skill["status"] == "success" and "xtal_load" in skill["output"] and not outcome.of("note")
    assert [json.loads(use["output"]).get("kind") for use in uses] == KINDS
    assert product.command("xtal", "disable").code == 0
    assert not [name for name in files(product.home).keys() - before.keys() if "xtal" in name]
    product.run(Say("Hello."))
    assert "xtal" not in server.requests[-1].text.replace(str(product.workspace.parent), "")


def test_a_session_that_calls_no_verb_loads_no_science(enabled, product, server):
    server.script.append(Say("ok"))
    assert not loaded(product, "run", "hello") & {"numpy", "gemmi", "spglib", "scipy", "ase", "PIL"}
    assert "xtal_pxrd" in server.requests[0].tool_names


@pytest.mark.parametrize("theirs", ["tools/xtal/tools.json", "tools/xtal/xtal.py", "skills/xtal/SKILL.md"])
def test_a_file_of_the_users_is_neither_replaced_nor_removed(product, theirs):
    product.save(theirs, "mine")
    before = files(product.home)
    outcome = product.command("xtal", "enable")
    assert outcome.code == 2 and f"{theirs} is yours" in outcome.err
    assert "Nothing" in product.command("xtal", "disable").out and files(product.home) == before


def test_turning_it_off_keeps_what_the_user_changed_or_added(enabled, product, server):
    assert product.command("tools", "disable", "xtal").code == 0  # That is no change of theirs.
    assert product.command("xtal", "enable").code == 0
    mine = {"tools/xtal/tools.json": "{}", "skills/xtal/SKILL.md": "mine", "skills/xtal/SKILL.md.kept": "old"}
    for name, text in mine.items():
        product.save(name, text)
    assert product.command("xtal", "enable").code == 2
    assert "SKILL.md.kept1" in product.command("xtal", "disable").out
    assert files(product.home / "skills/xtal") == {"SKILL.md.kept": b"old", "SKILL.md.kept1": b"mine"}
    assert files(product.home / "tools/xtal") == {"tools.json.kept": b"{}"}
    assert "xtal" not in product.run(Say("Hello.")).out and "xtal_load" not in server.requests[0].text
    assert product.command("xtal", "enable").code == 0


def test_an_upgrade_replaces_our_files_and_a_record_reaches_nothing_outside(tmp_path):
    folder = tmp_path / "xtal"
    _install.install({folder: {"a.md": b"old", "gone.md": b"old"}})
    (tmp_path / "outside").write_bytes(b"old")
    record = json.loads((folder / _install.RECORD).read_text())
    record["files"]["../outside"] = record["files"]["a.md"]
    (folder / _install.RECORD).write_text(json.dumps(record))
    _install.install({folder: {"a.md": b"new"}})
    assert (folder / "a.md").read_bytes() == b"new" and _install.uninstall(folder) == []
    assert os.listdir(tmp_path) == ["outside"]


def test_only_writing_a_file_asks(enabled, open_agent, product):
    agent = open_agent("default")
    for name, arguments in EXAMPLES[:-1]:
        if name != "save":
            agent.succeeds(f"xtal_{name}", **{} if name == "render" else arguments)
    assert not agent.proposals
    for name, path in (("xtal_save", "a.cif"), ("xtal_render_file", "a.svg")):
        assert "declined" in agent.fails(name, path=path) and not (product.workspace / path).exists()
        agent.decisions.append("once")
        assert agent.succeeds(name, path=path) and (product.workspace / path).exists()


def test_plan_mode_has_no_tool_that_writes(enabled, product, server):
    product.run(Say("A plan."), flags=["--plan"])
    assert _tool_set.TOOLS.keys() - set(server.requests[0].tool_names) == {"xtal_save", "xtal_render_file"}


def test_every_path_meets_the_fence(enabled, open_agent, product):
    outside = product.workspace.parent / "outside.cif"
    outside.write_text(QUARTZ_CIF)
    (product.workspace / "link.cif").symlink_to(outside)
    product.write(".ssh/key.cif", QUARTZ_CIF)
    agent = open_agent("edit")
    agent.succeeds("xtal_load", path="quartz.cif")
    agent.decisions += ["session", "session"]
    agent.succeeds("xtal_save", path="a.cif")
    agent.succeeds("xtal_render_file", path="a.svg")
    for name in ("xtal_load", "xtal_save", "xtal_render_file"):
        for path in (str(outside), "../outside.cif", "link.cif", "~/a.cif"):
            assert "declined" in agent.fails(name, path=path)
            assert "outside the workspace" in agent.proposals[-1].assessment.reason
        assert "credential path" in agent.fails(name, path=".ssh/key.cif")
    assert outside.read_text() == QUARTZ_CIF


def test_no_path_arrives_by_another_route(enabled, open_agent, product):
    outside = product.workspace.parent / "outside.cif"
    outside.write_text(QUARTZ_CIF)
    agent = open_agent("default")
    agent.decisions.append("once")
    source = json.loads(agent.succeeds("xtal_load", path=str(outside), name="../named.cif"))["document"][
        "source"
    ]
    agent.succeeds("xtal_supercell", repeats=[2, 1, 1])
    assert "path is missing" in agent.fails("xtal_save")  # A document's source is never a default.
    agent.decisions.append("once")
    assert "save needs path" in agent.fails("xtal_save", path=None)
    assert "declined" in agent.fails("xtal_save", path=source)  # Leave to read it was not leave to write it.
    steps = script(("load", {"path": source}), ("save", {"path": source}))
    product.write("script.json", steps)
    for arguments in ({"path": "script.json"}, {"text": steps}, {"text": source}, {"path": ["quartz.cif"]}):
        assert '"code":"invalid_' in agent.fails("xtal_load", json.dumps(arguments))
    for name in _tool_set.TOOLS.keys() - {"xtal_load", "xtal_save", "xtal_render_file"}:
        assert "no parameter 'path'" in agent.fails(name, path=source, repeats=[1, 1, 1])
    assert "declined" in agent.fails("bash", command="crystal xtal script script.json")
    agent.succeeds("xtal_close")
    assert outside.read_text() == QUARTZ_CIF and not (outside.parent / "named.cif").exists()


@pytest.mark.parametrize("sees", [True, False])
def test_a_picture_reaches_a_model_that_takes_images(enabled, open_agent, product, server, sees):
    product.define_model(imageInput=sees)
    drawing = [call("xtal_render"), call("xtal_render_file", path="a.svg")]
    open_agent().turn(call("xtal_load", path="quartz.cif"), *drawing, Say("Seen."))
    last = server.requests[-1].text
    assert last.count("data:image/png;base64,") == 2 * sees and ("You take no images" in last) != sees
    assert "<svg" in (product.workspace / "a.svg").read_text()


def test_documents_belong_to_one_conversation(enabled, open_agent):
    first, second = open_agent(), open_agent()
    first.succeeds("xtal_load", path="quartz.cif")
    assert "no_document" in second.fails("xtal_history")
    first.succeeds("xtal_history")
    for number in range(20):
        _tool_set.TOOLS["xtal_list_documents"].run({}, Context(".", session_id=str(number)))
    assert len(_tool_set._sessions) == _tool_set.MAX_CONVERSATIONS


def test_the_model_is_shown_the_direction_that_it_asked_for():
    context = Context(".", session_id="direction", accepts_images=True)
    _tool_set.TOOLS["xtal_load"].run({"text": QUARTZ_CIF}, context)

    def shown(**arguments):
        return _tool_set.TOOLS["xtal_render"].run({"width": 64, "height": 64, **arguments}, context).images

    assert shown(direction=[0, 0, 1]) == shown(direction=[0, 0, 1], format="png") != shown()
