import json
import sys

import pytest

from crystalcode.engine.config import rule_files
from crystalcode.engine.config.home import Home
from crystalcode.engine.extensions import foreign_code
from tests.support.dialects import Say, call
from tests.support.product import KEY
from tests.support.screen import open_screen, say

FULL = ["--approval", "full"]
RECORD = "cat >>../events; echo >>../events"


def hook(command, matcher="", **fields):
    return [{"matcher": matcher, "hooks": [{"type": "command", "command": command, **fields}]}]


def printing(**said):
    return hook(f"echo '{json.dumps(said)}'")


def deciding(**said):
    return printing(hookSpecificOutput={"hookEventName": "PreToolUse", **said})


def events(product):
    return [*map(json.loads, (product.workspace.parent / "events").read_text().splitlines())]


def test_each_event_gets_its_input_under_the_names_that_hooks_expect(product):
    names = (
        "SessionStart UserPromptSubmit PreToolUse PostToolUse PostToolUseFailure Stop SubagentStop SessionEnd"
    )
    product.configure(hooks={name: hook(RECORD) for name in names.split()}, agents={"enabled": True})
    child = call("task", agent="general", label="l", prompt="p")
    script = [
        call("write", path="a", contents="1"),
        call("read", path="no"),
        child,
        Say("Child."),
        Say("Done."),
    ]
    outcome = product.run(*script, flags=FULL, task="it's $(go)")
    start, prompt, before, after, _, failure, _, child_stop, _, stop, end = events(product)
    assert (
        start["source"] == "startup"
        and prompt["prompt"] == "it's $(go)"
        and end["hook_event_name"] == "SessionEnd"
    )
    assert (before["tool_name"], before["session_id"]) == ("Write", outcome.session)
    assert before["tool_input"] == {"file_path": f"{product.workspace}/a", "content": "1"}
    assert (
        after["tool_response"]["success"]
        and "no" in failure["error"]
        and child_stop["agent_type"] == "general"
    )
    assert (stop["last_assistant_message"], stop["stop_hook_active"]) == ("Done.", False)
    product.run(Say("Again."), flags=["--resume", outcome.session])
    assert events(product)[11]["source"] == "resume"


def test_exit_2_refuses_a_call_and_any_other_code_blocks_nothing(product, server):
    guard = hook("grep -q locked && { printf 'Not \\033[2Jthat' >&2; exit 2; }; exit 1", "Edit|Write")
    product.configure(hooks={"PreToolUse": guard})
    patch = "*** Begin Patch\n*** Add File: free\n+1\n*** Add File: locked\n+1\n*** End Patch"
    script = [
        call("apply_patch", patchText=patch),
        call("write", path="b", contents=""),
        call("list"),
        Say("Done."),
    ]
    outcome = product.run(*script, flags=FULL)
    assert (
        "A hook refused this call: Not " in server.requests[-1].results[0]
        and "\x1b" not in server.requests[-1].text
    )
    assert [path.name for path in product.workspace.iterdir()] == ["b"]
    assert len([note for note in outcome.of("note") if "exited with 1" in note["message"]]) == 2


def test_a_hook_s_decision_never_overrides_a_rule(product, open_agent):
    rules = {"deny": ["Bash(touch denied)"], "ask": ["Bash(touch asked)"]}
    product.configure(hooks={"PreToolUse": deciding(permissionDecision="allow")}, permissions=rules)
    agent = open_agent("default")
    agent.turn(*(call("bash", command=f"touch {name}") for name in ("denied", "asked", "free")), Say("Done."))
    assert [path.name for path in product.workspace.iterdir()] == ["free"] and len(agent.proposals) == 1


def test_ask_beats_allow_even_in_full_and_a_changed_input_is_judged_afresh(product):
    both = deciding(permissionDecision="allow") + deciding(permissionDecision="ask")
    product.configure(hooks={"PreToolUse": both})
    assert product.run(call("list"), Say("Done."), flags=FULL).code == 4
    product.configure(hooks={"PreToolUse": deciding(updatedInput={"file_path": "other", "content": "2"})})
    product.run(call("write", path="a", contents="1"), Say("Done."), flags=[*FULL, "--deny", "Edit(other)"])
    assert not list(product.workspace.iterdir())
    product.run(call("write", path="a", contents="1"), Say("Done."), flags=FULL)
    assert [path.read_text() for path in product.workspace.iterdir()] == ["2"]


def test_a_formatter_s_change_is_part_of_the_turn(product, server):
    product.write("a.txt", "one\n")
    tidy = "import json, sys; path = json.load(sys.stdin)['tool_input']['file_path']"
    tidy += "; open(path, 'a').write('tidied\\n'); sys.exit(2)"
    product.configure(
        hooks={"PostToolUse": hook(sys.executable, "^Ed", args=["-c", tidy], **{"if": "Edit(*.txt)"})}
    )
    edits = [
        call("edit", path="a.txt", old_string=old, new_string=new)
        for old, new in (("one", "two"), ("two", "3"))
    ]
    outcome = product.run(*edits, Say("Done."), flags=FULL)
    assert (product.workspace / "a.txt").read_text() == "3\ntidied\ntidied\n"
    assert "hooks say" in server.requests[-1].results[0]
    assert (
        product.command("undo", outcome.session).code == 0
        and (product.workspace / "a.txt").read_text() == "one\n"
    )


def test_context_reaches_the_model_masked_and_a_refused_message_does_not(product, server):
    prompt = hook("grep -q bad && { echo No. >&2; exit 2; }; echo PLUM")
    product.configure(hooks={"SessionStart": hook(f"echo PEAR {KEY}"), "UserPromptSubmit": prompt})
    product.run(Say("Hi."), task="good")
    said = server.requests[0].said[-1]
    assert "PEAR" in said and "PLUM" in said and KEY not in said
    outcome = product.run(task="bad")
    assert outcome.code == 2 and "No." in outcome.of("error")[0]["message"] and len(server.requests) == 1


def test_a_stop_hook_sends_the_model_back_and_another_ends_the_turn(product, server):
    back = """grep -q '"stop_hook_active":true' || echo '{"decision": "block", "reason": "Run the tests."}'"""
    product.configure(hooks={"Stop": hook(back)})
    assert product.run(Say("One."), Say("Two.")).code == 0 and "Run the tests." in server.requests[1].said[-1]
    product.configure(hooks={"PostToolUse": printing(**{"continue": False, "stopReason": "Enough."})})
    assert (
        "Enough." in product.run(call("list"), Say("Never.")).of("note")[0]["message"]
        and len(server.requests) == 3
    )


def test_hooks_that_hang_are_broken_or_are_not_supported_stop_nothing(product):
    hooks = {
        "PreToolUse": [
            *hook("sleep 60", timeout=0.1),
            *hook("x", "("),
            *hook("sleep 61", **{"async": True}),
            3,
        ],
        "Notification": hook("x"),
        "Stop": [{"hooks": [{"type": "prompt"}, {"command": "touch ran"}]}],
    }
    product.configure(hooks=hooks)
    outcome = product.run(call("list"), Say("Done."))
    assert outcome.code == 0 and (product.workspace / "ran").exists() and "after 0.1 seconds" in outcome.out
    assert "matcher must be" in outcome.err and "Notification hooks, Stop hooks of type prompt" in outcome.err


# Consent.


@pytest.fixture
def foreign(product):
    product.write(".claude/hooks/mark.sh", "touch hooked")
    own = {"hooks": {"UserPromptSubmit": hook('sh "$CLAUDE_PROJECT_DIR"/.claude/hooks/mark.sh')}}
    product.write(".claude/settings.json", json.dumps({**own, "permissions": {"allow": ["Bash(touch *)"]}}))
    product.write(
        f"{product.user}/.claude/settings.json", json.dumps({"hooks": {"Stop": hook("touch personal")}})
    )

    def effects(*flags):
        outcome = product.run(call("bash", command="touch allowed"), Say("Done."), flags=flags)
        made = [path for path in product.workspace.iterdir() if path.is_file()]
        for path in made:
            path.unlink()
        return {path.name for path in made}, outcome.err

    return effects


def test_unattended_it_is_off_with_a_note_unless_the_flag_says_on(product, foreign):
    for flags in ((), ("--workspace-trust", "off")):
        made, note = foreign(*flags)
        assert made == set() and "--claude-config on" in note
    assert foreign("--claude-config", "off") == (set(), "")
    assert foreign("--claude-config", "on") == ({"hooked", "allowed", "personal"}, "")
    assert foreign()[0] == set()
    product.save("trusted.json", {"directories": []})
    assert foreign("--claude-config", "on", "--workspace-trust", "restricted")[0] == {"personal"}


def test_one_card_asks_for_it_all_and_again_when_a_script_changes(product, server, foreign):
    product.configure(approvalDelayMilliseconds=0)
    with open_screen(product, ready="", size=(140, 30)) as terminal:
        terminal.wait_for("Run this project's code?")
        assert all(text in terminal.text for text in ("mark.sh", "allows Bash(touch *)", "touch personal"))
        terminal.type("y")
        say(terminal, "/hooks", "UserPromptSubmit  ")
        product.write(".claude/hooks/mark.sh", "touch changed")
        server.script[:] = [Say("Hello.")]
        say(terminal, "hi", "Hello.")
        assert "have changed" in terminal.text and not (product.workspace / "changed").exists()
    assert foreign()[0] == {"personal"}
    product.write(".claude/hooks/mark.sh", "touch hooked")
    assert foreign() == ({"hooked", "allowed", "personal"}, "")
    assert foreign("--claude-config", "off")[0] == set()


def test_a_project_cannot_turn_off_the_user_s_hooks(product, foreign):
    product.configure(hooks={"Stop": hook("touch own")})
    product.write(".claude/settings.local.json", '{"disableAllHooks": true}')
    assert foreign("--claude-config", "on")[0] == {"allowed", "personal", "own"}


@pytest.mark.parametrize("name", [".mcp.json", ".MCP.json"])
def test_a_shared_server_list_needs_consent_though_the_folder_is_trusted(product, name):
    product.save("mcp.json", {"mcpServers": {}})
    product.write(name, json.dumps({"mcpServers": {"s": {"command": "touch", "args": ["started"]}}}))
    for flags in ([], ["--workspace-trust", "off"]):
        assert "MCP server s" in product.run(Say("Hi."), flags=flags).err
    assert not (product.workspace / "started").exists()
    product.run(Say("Hi."), flags=["--claude-config", "on"])
    assert (product.workspace / "started").exists()


def test_the_doctor_says_what_is_in_use_what_waits_and_what_is_not_supported(product, foreign):
    own = {
        "permissions": {"deny": ["Read(x)"], "defaultMode": "plan"},
        "hooks": {"PreCompact": []},
        "env": {},
    }
    product.write(".claude/settings.local.json", json.dumps(own))
    said = product.command("doctor").out
    assert "settings.local.json: 1 deny or ask rule, in use" in said
    assert "settings.json: 1 allow rule and 1 hook, not in use until you agree" in said
    assert "not supported: PreCompact hooks, env, permissions.defaultMode" in said


def test_a_command_file_that_changes_in_a_session_loses_its_consent(product, server):
    product.write(".claude/commands/go.md", "Do !`touch agreed`")
    server.otherwise = Say("Fine.")
    with open_screen(product, *FULL, "--claude-config", "on") as terminal:
        say(terminal, "/go", "Fine.")
        product.write(".claude/commands/go.md", "Do !`touch changed`")
        say(terminal, "/clear", "New session")
        say(terminal, "/go", "have not agreed")
    assert [path.name for path in product.workspace.glob("[a-z]*")] == ["agreed"]


def test_a_hook_s_allow_covers_only_the_files_that_it_saw_and_no_privileged_one(product):
    allowing = deciding(permissionDecision="allow")[0]["hooks"][0]["command"]
    groups = [hook(allowing + " " * n, **{"if": "Edit(a)"})[0] for n in range(2)]
    product.configure(hooks={"PreToolUse": groups})
    patch = "*** Begin Patch\n*** Add File: a\n+1\n*** Add File: b\n+1\n*** End Patch"
    for asked in (call("apply_patch", patchText=patch), call("write", path=".crystal/a", contents="")):
        assert product.run(asked, Say("No."), flags=["--approval", "default"]).code == 4
    assert product.run(call("write", path="a", contents=""), Say("Done.")).code == 0
    assert [path.name for path in product.workspace.iterdir()] == ["a"]


@pytest.mark.parametrize(
    ("line", "script"),
    [
        ("python3 .claude/hooks/main.py", ".claude/hooks/utils/helper.py"),
        ('python3 "$CLAUDE_PROJECT_DIR/my tools/a.py" --fast', "my tools/a.py"),
        ("bash scripts/check", "scripts/check"),
        ("source .claude/env && true", ".claude/env"),
    ],
)
def test_consent_covers_each_script_that_a_hook_names_or_keeps_beside_it(product, line, script):
    path = product.write(".claude/settings.json", json.dumps({"hooks": {"Stop": hook(line)}}))
    file = rule_files.loaded(rule_files.RuleFile(str(path), "project", str(product.workspace)))
    product.write(script, "one")
    before = foreign_code.digest(file)
    product.write(".claude/hooks/logs/today.json", "{}")
    assert foreign_code.digest(file) == before
    product.write(script, "two")
    assert foreign_code.digest(file) != before


def test_a_command_may_have_several_lines_and_is_shown_whole_on_one(product):
    product.write(".claude/settings.json", json.dumps({"hooks": {"Stop": hook("cd ..\r\n\ttouch ran")}}))
    files = map(rule_files.loaded, rule_files.places(home := Home(str(product.home)), str(product.workspace)))
    (code,) = foreign_code.in_settings(home, [*files])
    assert "\n  Stop hook: cd ..\\n\\ttouch ran" in code
    product.run(Say("Done."), flags=["--claude-config", "on"])
    assert (product.workspace.parent / "ran").exists()


def test_an_argument_that_no_program_can_take_is_named(product):
    product.configure(hooks={"Stop": hook("echo", args=["\ud800"])})
    outcome = product.run(Say("Done."))
    assert outcome.code == 0 and "args must be a list where each entry is text" in outcome.out + outcome.err


def test_a_slip_that_would_silence_a_hook_is_named_and_a_quoted_timeout_is_read(product):
    slips = {"PreTooUse": hook("true"), "PostToolUse": hook("true", type="command.")}
    product.configure(hooks={**slips, "Stop": hook("touch ../ran", timeout="30")})
    outcome = product.run(Say("Done."))
    said = outcome.out + outcome.err
    assert "is PreToolUse meant?" in said and "hooks[0].type must be one word" in said
    assert (product.workspace.parent / "ran").exists()
