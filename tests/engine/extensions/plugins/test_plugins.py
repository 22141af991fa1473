"""Finding, loading and attaching plugins. Each one is a real file, written by `add_plugin`."""

import re
import shutil
import subprocess
import sys
import textwrap
import threading

import pytest

from crystalcode import api
from crystalcode.base.errors import UserError
from crystalcode.engine.config.settings import Settings
from tests.support.dialects import Say, call
from tests.support.product import KEY, PNG, ROOT
from tests.support.server import HANG

SOURCE = """import os, subprocess, sys, threading, time
from crystalcode.api import *

def log(*words):
    with open(os.path.expanduser("~/log"), "a") as file:
        file.write(" ".join(map(str, words)) + "\\n")

{top}

class Main(Plugin, {base}):
    name = {name!r}

    def contribute(self):
        return Contributions({field}=[self], {gives})

{body}
"""


def add_plugin(product, body="", gives="", top="", name="p", raw=False, project=False, **manifest):
    """`body` is methods of the plugin, which is also its own hooks. `gives` is what else it contributes."""
    base, field = ("RawHooks", "raw_hooks") if raw else ("Hooks", "hooks")
    body = textwrap.indent(textwrap.dedent(body), "    ")
    source = SOURCE.format(
        top=textwrap.dedent(top), base=base, name=name, field=field, gives=gives, body=body
    )
    files = {"plugin.json": {"module": "main.py", "type": "Main", **manifest}, "main.py": source}
    return product.extend(f"plugins/{name}", files, project)


def logged(product):
    """What plugins have logged since the last look."""
    (path := product.user / "log").touch()
    lines = path.read_text().splitlines()
    path.unlink()
    return lines


def instance(agent, index=0):
    return agent.session.services.extensions.plugins.loaded[index].contributions.hooks[0]


def install_example(product):
    """What pip would leave of it."""
    example, site = ROOT / "docs/examples/plugins/crystal-branch", product.user / "site"
    (info := site / "crystal_branch-1.0.dist-info").mkdir(parents=True)
    shutil.copy(example / "crystal_branch.py", site)
    points = (example / "pyproject.toml").read_text().partition("project.entry-points.")[2]
    (info / "entry_points.txt").write_text("[console_scripts]\nx = y:z\n\n[" + points.replace('"', ""))
    product.env["PYTHONPATH"] = str(site)
    subprocess.run(["git", "init", "-qb", "topic-7"], cwd=product.workspace, check=True)


RECORDS = {
    "Approval": "risk authority summary must_ask",
    "Argument": "description minimum maximum max_length",
    "Binding": "session models catalog",
    "Catalog": "plugins tool_sets tools skills",
    "Classification": "risk authority",
    "Command": "name description run",
    "CommandCall": "arguments session write fail",
    "Contributions": "tools protocols classifiers commands placeholders status_fields hooks raw_hooks",
    "Endpoint": "base_url key model",
    "ExternalTool": "name tool_set source catalogs",
    "Image": "mime_type data",
    "Installed": "directory source enabled effective loaded skip_reason name",
    "Message": "role text state",
    "ModelFacts": "provider protocol name window max_tokens temperature top_p images audio video "
    "thinking tier speed",
    "ModelRequest": "items system tools images purpose",
    "Placeholder": "name resolve",
    "Prompt": "purpose text",
    "Reasoning": "text state",
    "ReasoningDelta": "text",
    "Reply": "items finish usage reason",
    "Result": "text images ok",
    "SessionInfo": "id workspace mode approval",
    "Skill": "name description",
    "StatusField": "name description",
    "TextDelta": "text",
    "ToolCall": "id name arguments state",
    "ToolResult": "call_id text ok diff",
    "ToolSpec": "name description parameters text_argument",
    "Turn": "text mode stop",
    "Usage": "input output reasoning cached",
}
CLASSES = {
    "Client": "send close",
    "Clients": "session images review independent_review",
    "Context": "workspace data_directory project_data_directory",
    "Hooks": "on_session_started on_session_ended on_prompt on_user_message on_turn_started add_message "
    "on_stop on_turn_finished transform_model on_model_response on_tool_call refuse_call on_approval "
    "on_tool_result on_compaction",
    "ModelError": "",
    "Models": "session review",
    "Plugin": "contribute attach attach_session attach_clients attach_data_directories attach_status",
    "ProtocolFactory": "can_create create create_multimodal",
    "RawHooks": "rebuild_model rewrite_prompt rewrite_compaction rewrite_approval",
    "Status": "set clear",
    "Tool": "schema catalogs path_arguments run classify",
    "ToolError": "",
}


def test_the_api_keeps_its_promise():
    assert sorted(api.__all__) == sorted([*RECORDS, *CLASSES, "image_marker", "tool"])
    assert {name: " ".join(getattr(api, name)._fields) for name in RECORDS} == RECORDS
    assert {n: " ".join(m for m in vars(getattr(api, n)) if m[0] != "_") for n in CLASSES} == CLASSES


def test_the_api_imports_nothing_of_the_host():
    code = "import sys; from crystalcode.api import *; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    ours = {name for name in modules if name.startswith(("crystalcode.", "display", "httpx"))}
    assert {name for name in ours if not name.startswith("crystalcode.api")} == {
        "crystalcode.base",
        "crystalcode.base.schema",
        "crystalcode.conversation",
        "crystalcode.base.record",
    }


def test_the_order_of_calls_and_what_a_reload_repeats(product, open_agent):
    steps = [*CLASSES["Plugin"].split()[1:], "on_session_started"]
    body = "\n".join(f"def {m}(self, *_): log(self.name, '{m}')" for m in [*steps, "on_session_ended"])
    add_plugin(product, body, "status_fields=[StatusField('x')]", name="a")
    add_plugin(product, body, name="b")
    agent = open_agent()
    expected = [f"{name} {step}" for step in steps for name in "ab" if (name, step) != ("b", "attach_status")]
    assert logged(product) == expected
    assert "Plugin 'a' can call your models" in agent.notes and "raw hook" not in agent.notes
    agent.command("/tools reload")
    assert logged(product) == ["a attach", "b attach"]
    agent.command("/plugins reload")
    assert logged(product) == ["a on_session_ended", "b on_session_ended", *expected]


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ({"top": "def ("}, "raised SyntaxError"),
        ({"top": "import not_there"}, "No module named 'not_there'"),
        ({"top": "sys.exit(3)"}, "raised SystemExit: 3"),
        ({"top": "time.sleep(5)", "timeoutSeconds": 1}, "took more than 1 seconds"),
        ({"body": "def __init__(self, needed): pass"}, "raised TypeError"),
        ({"body": "def contribute(self): pass"}, "must return Contributions"),
        ({"body": "def contribute(self): raise KeyboardInterrupt"}, "raised KeyboardInterrupt"),
        ({"body": "name = ' '"}, "needs a name"),
        ({"body": "name = 'A'"}, "Another plugin is named A"),
        ({"type": "log"}, "no class log"),
        ({"module": "../a/main.py"}, "must name a Python file or package inside"),
        ({"module": None, "assembly": "P.dll"}, ".NET assembly"),
        ({"enabled": "perhaps"}, "enabled"),
    ],
)
def test_a_plugin_that_cannot_load_costs_only_itself(product, open_agent, fault, said):
    for name in "abc":
        add_plugin(product, name=name, **(fault if name == "b" else {"future": 1}))
    agent = open_agent()
    assert re.fullmatch(rf"Skipped the plugin b\. .*{re.escape(said)}.*", agent.notes)
    assert re.search(r"a Home loaded a\nb Home skipped .*\nc Home loaded c", agent.command("/plugins"))


@pytest.mark.parametrize(
    ("parts", "said"),
    [
        ({"gives": "tools=[None]"}, "dropped an entry of tools: None"),
        ({"gives": "raw_hooks=[RawHooks]"}, "a class is no instance of RawHooks"),
        ({"gives": "tools=[tool(name='a b')(f)]", "top": "def f(): 'F.'"}, "dropped a tool. The name"),
        ({"gives": "tools=[tool(catalogs=[])(f)]", "top": "def f(): 'F.'"}, "dropped a tool. The catalogs"),
        ({"gives": "commands=[Command('c', '', f)]", "top": "async def f(call): pass"}, "may not be async"),
        ({"body": "async def on_turn_started(self, turn): pass"}, "on_turn_started, which may not be async"),
        ({"body": "def on_turn_start(self, turn): pass"}, "Is it on_turn_started?"),
        ({"body": "def rewrite_prompt(self, prompt): pass"}, "it belongs in raw_hooks"),
        ({"body": "def attach(self, catalog): 1 / 0"}, "attach raised ZeroDivisionError"),
        *(
            ({"gives": f"{field}=[{entry}]"}, said)
            for field, entry, said in [
                ("commands", "Command('Quit', '', id)", "command Quit: that name is taken"),
                ("commands", "Command('exit', '', id)", "command exit: that name is taken"),
                ("commands", "Command('/x', '', id)", "is not allowed"),
                ("placeholders", "Placeholder('MODEL', id)", "that name is taken"),
                ("placeholders", "Placeholder('tool_name', id)", "that name is taken"),
                ("placeholders", "Placeholder('a-b', id)", "is not allowed"),
                *(("status_fields", f"StatusField('{n}')", "is taken") for n in ("Model", "reset")),
                *(("status_fields", f"StatusField('{n}')", "not allowed") for n in ("a--b", "1a", "a" * 33)),
            ]
        ),
    ],
)
def test_a_bad_part_is_dropped_and_the_rest_loads(product, open_agent, parts, said):
    add_plugin(product, **parts)
    agent = open_agent()
    assert agent.notes.startswith("Plugin 'p': ") and said in agent.notes and "\n" not in agent.notes
    assert "p Home loaded" in agent.command("/plugins")


def test_the_snapshot_has_no_paths_and_follows_the_skills(product, open_agent):
    keep = "def attach(self, catalog): self.catalog = catalog"
    add_plugin(product, "1 / 0", name="a")
    add_plugin(product, keep + "\nname = 'Shown'", name="a", project=True)
    add_plugin(product, name="b", enabled=False)
    add_plugin(product, top="open(__file__ + '.gone')", name="c")
    product.extend("plugins/d", {"plugin.json": "{"})
    lint = {"runner": "exec", "command": ["true"], "description": "L.", "schema": {"type": "object"}}
    product.extend("tools/lint", {"tools.json": {**lint, "catalogs": ["work"]}})
    agent = open_agent()
    catalog = instance(agent).catalog
    assert {p[:2]: (*p[2:5], bool(p.skip_reason), p.name) for p in catalog.plugins} == {
        ("a", "home"): (True, False, False, False, ""),
        ("a", "project"): (True, True, True, False, "Shown"),
        ("b", "home"): (False, True, False, False, ""),
        ("c", "home"): (True, True, False, True, ""),
        ("d", "home"): (None, True, False, True, ""),
    }
    assert ("lint", "home", True, True, True, "", "") in catalog.tool_sets
    assert ("lint", "lint", "home", ("work",)) in catalog.tools
    assert "/" not in repr(catalog) and catalog.skills == ()
    product.extend("skills/tidy", {"SKILL.md": "---\nname: tidy\ndescription: Tidies.\n---\nTidy."})
    agent.command("/clear")
    assert instance(agent).catalog.skills == (("tidy", "Tidies."),)


def test_model_facts_are_live_and_hold_no_secret(product, open_agent):
    product.define_model(temperature=0.5, maxTokens=900, imageInput=True)
    add_plugin(product, "def attach_session(self, models): self.models = models")
    agent = open_agent()
    models = instance(agent).models
    assert models.session[:8] == ("my-openai", "openai", "m", 200_000, 900, 0.5, None, True)
    assert models.review is None and KEY not in repr(models.session) and "http" not in repr(models.session)
    agent.command("/model my-gemini m")
    reviewer = Settings.reviewer
    agent.session.settings.values |= {
        reviewer.enabled: True,
        reviewer.provider: "my-ollama",
        reviewer.model: "m",
    }
    assert (models.session.protocol, models.review.protocol) == ("gemini", "ollama")


def test_clients_pass_by_the_session_and_end_with_their_plugin(product, server, open_agent):
    add_plugin(product, "def attach_clients(self, c): self.clients = c\ndef transform_model(self, r): log(r)")
    agent = open_agent()
    clients, request, heard = (
        instance(agent).clients,
        api.ModelRequest([api.Message("user", "Hi")], "Be."),
        [],
    )
    assert (clients.images, clients.review, clients.independent_review) == (None, None, False)
    first = clients.session
    server.script += [Say("Hello."), Say("Again.")]
    assert first.send(request, heard.append).items[0].text == "Hello." == heard[0].text
    assert first is clients.session and server.requests[0].said == ["Hi"]
    assert not (agent.session.thread.items or agent.session.thread.state.total_usage or logged(product))
    with pytest.raises(api.ModelError, match="takes no images"):
        first.send(request._replace(images={1: api.Image("image/png", b"")}))
    agent.command("/model my-anthropic m")
    clients.session.send(request)
    assert server.requests[-1].protocol == "anthropic"
    with pytest.raises(api.ModelError, match="script has ended"):
        clients.session.send(request)
    agent.session.settings.values[Settings.reviewer.enabled] = True
    with pytest.raises(api.ModelError, match="has no model"):
        clients.review.send(request)
    kept = clients.session
    agent.command("/plugins disable p")
    for use in (lambda: kept.send(request), lambda: clients.session):
        with pytest.raises(api.ModelError, match="unloaded"):
            use()


def test_a_client_sends_images_and_can_be_stopped(product, server, open_agent):
    product.define_model(imageInput=True)
    add_plugin(product, "def attach_clients(self, clients): self.clients = clients")
    clients, stop = instance(open_agent()).clients, threading.Event()
    server.script.append(lambda request: stop.set() or HANG)
    items = [api.Message("user", api.image_marker(1))]
    with pytest.raises(api.ModelError, match="stopped"):
        clients.images.send(api.ModelRequest(items, images={1: api.Image("image/png", PNG)}), stop=stop)
    assert "data:image/png" in server.requests[0].text and clients.images is not clients.session


@pytest.mark.parametrize("blocked", [False, True])
def test_data_directories(product, open_agent, blocked):
    add_plugin(product, "def attach_data_directories(self, *both): self.both = both")
    if blocked:
        product.write(".crystal/data", "a file")
    agent = open_agent()
    data, project = instance(agent).both
    assert (data, project) == (product.home / "data/plugins/p", product.workspace / ".crystal/data/plugins/p")
    assert data.is_dir() and project.is_dir() != blocked and ("cannot be made" in agent.notes) == blocked


def test_switching_and_reloading_in_a_session(product, open_agent):
    agent = open_agent()
    assert "No plugins." in agent.command("/plugins")
    for word in ("one", "two"):
        add_plugin(product, gives=f"commands=Command('hi', '', lambda call: call.write('{word}'))")
        agent.command("/plugins reload")
        agent.command("/hi")
    assert agent.notes == "one\ntwo"
    for off, on in (("off", "on"), ("disable p", "enable p")):
        agent.command(f"/plugins {off}")
        assert "unknown command" in agent.refuses("/hi")
        assert "p Home loaded" in agent.command(f"/plugins {on}")


def test_managing_runs_no_code_and_keeps_other_fields(product):
    add_plugin(product, top="log('ran')", mine=1)
    listed = product.command("plugins", "list", "--format", "text").out
    assert re.search(r"p +Home +Yes +Yes .* main +Main", listed)
    assert product.command("plugins", "disable", "p").code == 0
    assert product.load("plugins/p/plugin.json") == {
        "module": "main.py",
        "type": "Main",
        "mine": 1,
        "enabled": False,
    }
    assert product.command("plugins", "show", "q").code == 1 and not logged(product)


@pytest.mark.parametrize(
    ("flags", "code", "ran"),
    [
        ("", 4, []),
        ("--workspace-trust restricted", 0, ["home"]),
        ("--workspace-trust off", 0, ["home", "project"]),
        ("--workspace-trust off --plugins off", 0, []),
    ],
)
def test_what_runs_in_an_untrusted_project(product, flags, code, ran):
    product.save("trusted.json", {"directories": []})
    for name in ("home", "project"):
        add_plugin(product, top=f"log('{name}')", name=name, project=name == "project")
    assert (product.run(Say("Done."), flags=flags.split()).code, logged(product)) == (code, ran)


def test_a_project_s_plugin_waits_for_trust_after_cd_and_stays_behind(product, open_agent):
    add_plugin(product, name="here", project=True)
    shutil.move(
        add_plugin(product, top="log('ran')"), (other := product.user / "other") / ".crystal/plugins/p"
    )
    agent = open_agent()
    with pytest.raises(UserError, match="not a trusted"):
        agent.command(f"/cd {other}")
    assert not logged(product)
    product.save("trusted.json", {"directories": [str(other)]})
    agent.command(f"/cd {other}")
    assert logged(product) == ["ran"] and "here" not in agent.command("/plugins")


def test_a_package_loads_by_its_entry_point_and_can_be_disabled(product, server):
    install_example(product)
    product.save("prompts/work.md", "On {{branch}}.")
    assert product.run(Say("Done.")).code == 0 and "On topic-7." in server.requests[-1].text
    assert product.command("plugins", "disable", "branch").code == 0
    assert re.search(r"branch +Package +No", product.command("plugins", "list", "--format", "text").out)
    assert product.run(Say("Done.")).code == 0 and "On {{branch}}." in server.requests[-1].text


NOISES = {
    "printer": "print('\\x1b[2Jnoise'); print('\\udc80', file=sys.stderr)",
    "writer": "os.write(1, b'noise\\xff' * 30000); os.write(2, b'noise')",
    "parent": "subprocess.run('cat; echo noise; echo noise >&2', shell=True)",
    "threader": "t = threading.Thread(target=lambda: print('noise')); t.start(); t.join()",
    "wrapper": "import io; sys.stdout = io.TextIOWrapper(sys.stdout.buffer); print('noise', flush=True)",
    "reader": "assert not sys.stdin.read() + os.read(0, 9).decode(); input()",
    "quitter": "sys.exit('\\udc80')",
}


def add_noisy_plugins(product):
    """Returns the names that notes must give."""
    for name, noise in NOISES.items():
        add_plugin(product, f"def on_turn_started(self, turn): {noise}", name=name)
    # Its thread dies while another plugin is being called.
    die = "sys.dying = threading.Thread(target=lambda: 1 / 0)"
    add_plugin(product, top=die, name="dying")
    add_plugin(product, "def on_turn_started(self, turn): sys.dying.start(); sys.dying.join()", name="calm")
    add_plugin(
        product, top="threading.Thread(target=time.sleep, args=[900], daemon=False).start()", name="stayer"
    )
    return {*NOISES, "dying"}


def test_noise_never_reaches_the_json_lines(product, server):
    names = add_noisy_plugins(product)
    product.add_example("plugins/redact")
    product.write("f", f"ghp_{'a' * 36}")
    server.script += [call("read", path="f"), Say("Done.")]
    outcome = product.command("run", "--format", "json", "go", stdin="not for plugins\n")
    assert outcome.code == 0 and outcome.of("text") and "[redacted]" in server.requests[-1].results[0]
    assert "ghp_" not in outcome.out + "".join(f.read_text() for f in product.home.glob("sessions/*.jsonl"))
    assert set(re.findall(r"Plugin '(\w+)'", outcome.out + outcome.err)) == names
    assert (
        "AssertionError" not in (log := (product.home / "logs/extensions.log").read_text()) and "noise" in log
    )
