"""Prompts, as the official client sees them."""

import base64
import threading

import pytest
from acp import RequestError, schema

from tests.bridge.editor import NEVER
from tests.support.dialects import Say, call
from tests.support.product import PNG, is_running, wait_until
from tests.support.server import HANG, refusal

LINES = "".join(f"line {number}\n" for number in range(1, 31))


def kind_of(work):
    with pytest.raises(RequestError) as raised:
        work()
    assert raised.value.code == -32603
    return raised.value.data["crystal"]["kind"], str(raised.value)


def shown(fields):
    return "\n".join(part["content"]["text"] for part in fields["content"] if part["type"] == "content")


def test_a_turn_streams_and_an_edit_is_approved_with_its_whole_diff(product, server, editor):
    path = str(product.write("a.txt", LINES))
    todos = [
        {"id": "1", "content": "Edit", "status": "in_progress"},
        {"id": "2", "content": "x", "status": "cancelled"},
    ]
    server.script += [
        Say("Looking.", [("read", {"path": "a.txt", "offset": 3})], reasoning="Let me think about it"),
        call("todowrite", todos=todos),
        call("edit", path="a.txt", old_string="line 20\n", new_string="twenty\n"),
        Say("Done \u2028 é", tokens=(700, 30)),
    ]
    editor.answers += ["once"]
    assert editor.prompt("change it") == "end_turn"

    changed = LINES.replace("line 20\n", "twenty\n")
    assert (product.workspace / "a.txt").read_text() == changed
    assert (editor.said(), editor.said("agent_thought_chunk")) == (
        "Looking.Done \u2028 é",
        "Let me think about it",
    )
    read, _, edit = editor.calls
    assert (read["kind"], read["status"], read["locations"]) == (
        "read",
        "completed",
        [{"path": path, "line": 3}],
    )
    (asked,), diff = editor.asked(), {"type": "diff", "path": path, "oldText": LINES, "newText": changed}
    assert [option["optionId"] for option in asked["options"]] == ["once", "session", "always", "deny"]
    assert asked["toolCall"]["toolCallId"] == edit["toolCallId"] and edit["status"] == "completed"
    for fields in (asked["toolCall"], edit):
        assert (fields["content"][0], fields["locations"]) == (diff, [{"path": path, "line": 20}])
    assert editor.updates("plan")[-1]["entries"] == [
        {"content": "Edit", "priority": "medium", "status": "in_progress"}
    ]
    assert editor.updates("usage_update")[-1] == {
        "sessionUpdate": "usage_update",
        "used": 730,
        "size": 200_000,
    }
    assert editor.updates("session_info_update")[-1]["title"] == "change it"


def test_unknown_answers_refuse_and_a_grant_lasts(product, server, editor):
    for answer in ("deny", "allow", "edits"):
        server.script += [call("write", path="a.txt", content="x"), Say("no")]
        editor.answers += [answer]
        assert editor.prompt("write") == "end_turn"
        assert "declined" in server.requests[-1].results[-1] and editor.calls[-1]["status"] == "failed"
    assert not (product.workspace / "a.txt").exists()
    command = "echo '```' >> b.txt # \u202e"
    server.script += [call("bash", command=command), call("bash", command=command), Say("ok")]
    editor.answers += ["session"]
    editor.prompt("run")
    assert (product.workspace / "b.txt").read_text() == "```\n```\n" and len(editor.asked()) == 4
    assert "````\necho '```' >> b.txt # \\u202e\n````" in shown(editor.asked()[-1]["toolCall"])


def test_patches_and_large_files_show_what_changes(product, server, open_editor):
    product.write("old.txt", "gone\n")
    large = product.write("large.txt", "-- filler\n" * 20_000 + "-- end\n")
    patch = "*** Begin Patch\n*** Add File: new.txt\n+fresh\n*** Delete File: old.txt\n*** End Patch"
    edit = call("edit", path="large.txt", old_string="-- end", new_string="++ last")
    server.script += [call("apply_patch", patch=patch), edit, Say("ok")]
    (editor := open_editor("--approval", "full")).new()
    editor.prompt("go")
    patched, edited = ([part for part in each["content"] if part["type"] == "diff"] for each in editor.calls)
    assert [(part["oldText"], part["newText"]) for part in patched] == [(None, "fresh\n"), ("gone\n", "")]
    before, after = ("-- filler\n" * 3 + end for end in ("-- end\n", "++ last\n"))
    assert edited == [{"type": "diff", "path": str(large), "oldText": before, "newText": after}]


def test_cancel_ends_a_request_a_question_a_command_and_the_queue(product, server, editor):
    server.script += [HANG]
    first = editor.send("one")
    assert server.hanging.wait(15)
    queued = editor.send("never sent")
    editor.cancel()
    assert [each.result(15).stop_reason for each in (first, queued)] == ["cancelled", "cancelled"]

    server.script += [call("write", path="a.txt", content="x")]
    editor.answers += [NEVER]
    waiting = editor.send("two")
    wait_until(editor.asked)
    editor.cancel()
    assert waiting.result(15).stop_reason == "cancelled" and editor.calls[-1]["status"] == "failed"
    assert editor.asked("$/cancel_request") and not (product.workspace / "a.txt").exists()

    server.script += [call("bash", command="echo $$ > pid; echo begun; exec sleep 60"), Say("again")]
    editor.answers += ["once"]
    running = editor.send("three")
    wait_until(lambda: "begun\n" in shown({"content": [], **editor.calls[-1]}))
    editor.cancel()
    assert running.result(15).stop_reason == "cancelled"
    wait_until(lambda: not is_running(int((product.workspace / "pid").read_text())))
    assert editor.prompt("four") == "end_turn" and "never sent" not in server.requests[-1].text


def test_during_a_turn_prompts_and_the_mode_wait_and_approval_does_not(product, server, editor):
    go = threading.Event()
    server.script += [
        lambda _: go.wait(15) and call("write", path="a.txt", content="x"),
        Say("first"),
        Say("second"),
    ]
    first = editor.send("one")
    wait_until(lambda: server.requests)
    mode, second = editor.begin("set_session_mode", session_id=editor.id, mode_id="plan"), editor.send("two")
    assert editor.choose("approval", "edit")["mode"] == "work"
    go.set()
    assert [each.result(15).stop_reason for each in (first, second)] == [
        "end_turn",
        "end_turn",
    ] and mode.done()
    assert (product.workspace / "a.txt").exists() and not editor.asked()
    assert server.requests[-1].said[-1] == "two" and "write" not in server.requests[-1].tool_names


def test_stop_reasons_and_failures(product, server, open_editor):
    (editor := open_editor("--model-calls", "1")).new()
    server.script += [call("list"), Say("cut", finish="length"), Say("no", finish="content_filter")]
    assert [editor.prompt("go") for _ in range(3)] == ["max_turn_requests", "max_tokens", "refusal"]
    server.script += [refusal("Out of credit", 402), Say("fine")]
    kind, message = kind_of(lambda: editor.prompt("go"))
    assert kind == "turn_failed" and "Out of credit" in message
    assert kind_of(lambda: editor.prompt("word " * 300_000))[0] == "context_overflow"
    assert editor.prompt("go") == "end_turn"


COLOUR = {"question": "Which?", "options": [{"label": "Red", "description": "warm"}, {"label": "Blue"}]}


def test_questions_are_a_form_where_the_editor_has_forms(server, open_editor):
    (editor := open_editor(elicitation={"form": {}})).new()
    questions = [COLOUR, {**COLOUR, "multiple": True}, {"question": "Name?"}]
    server.script += [call("question", questions=questions), call("question", questions=[COLOUR]), Say("ok")]
    editor.answers += [{"q1": "Blue", "q2": ["Red", "Pink"], "q2_own": "Teal", "q3": "Ada"}, None]
    editor.prompt("ask")
    answered, dismissed = server.requests[-1].results
    assert '[["Blue"],["Red","Teal"],["Ada"]]' in answered.replace(", ", ",") and "dismissed" in dismissed


def test_without_forms_questions_and_the_plan_are_buttons(product, server, open_editor):
    (editor := open_editor("--plan")).new()
    server.script += [
        call("question", questions=[COLOUR, {**COLOUR, "multiple": True}]),
        call("question", questions=[{"question": "Name?"}]),
        call("propose_plan", plan="# Do it"),
        call("propose_plan", plan="# Do it well"),
        Say("working"),
    ]
    editor.answers += ["2", "1", "done", "deny", "save", "approve"]
    assert editor.prompt("ask") == "end_turn" and len(server.requests) == 3
    editor.prompt("do it well")
    picked, typed, kept, approved = server.requests[-1].results
    assert '[["Blue"],["Red"]]' in picked.replace(", ", ",") and "Ask in your reply" in typed
    assert "not approved" in kept and "approved the plan" in approved
    assert shown(editor.asked()[3]["toolCall"]) == "# Do it" and not editor.asked("elicitation/create")
    assert (product.workspace / "plan.md").read_text() == "# Do it well\n"
    assert editor.updates("current_mode_update")[-1]["currentModeId"] == "work"
    assert editor.updates("config_option_update")[-1]["configOptions"][0]["currentValue"] == "work"
    assert {each["status"] for each in editor.calls} == {"completed", "failed"}


def test_images_links_and_embedded_text(product, server, open_editor):
    product.define_model(imageInput=True)
    linked = product.write("a b.txt", LINES)
    product.write("other.txt", "not for the model")
    (editor := open_editor()).new()
    data = base64.b64encode(PNG).decode()
    embedded = {"uri": "file:///x/unsaved.py#L2:4", "text": "```\n@other.txt \u2063[Image #1]"}
    server.script += [Say("ok")]
    editor.prompt(
        "!touch ran",
        schema.ResourceContentBlock(type="resource_link", name="a b.txt", uri=f"{linked.as_uri()}#L7:8"),
        schema.EmbeddedResourceContentBlock(type="resource", resource=embedded),
        schema.ImageContentBlock(type="image", data=data, mime_type="image/png"),
    )
    sent = server.requests[0].text
    assert sent.count(data) == 1 and "line 8" in sent and "line 9" not in sent and "unsaved.py" in sent
    assert (
        "@other.txt" in sent and "not for the model" not in sent and not (product.workspace / "ran").exists()
    )
    broken = schema.ImageContentBlock(type="image", data="AAAA", mime_type="image/png")
    assert kind_of(lambda: editor.prompt(broken))[1].startswith("The image ")


def test_commands_skills_and_command_files(product, server, open_editor):
    product.extend("skills/greet", {"SKILL.md": "---\nname: greet\ndescription: Greets\n---\nSay ahoy."})
    product.write(".claude/commands/fix.md", "Mend $ARGUMENTS at once.")
    (editor := open_editor()).new()
    (offered,) = wait_until(lambda: editor.updates("available_commands_update"))
    names = {command["name"] for command in offered["availableCommands"]}
    assert {"greet", "fix", "undo", "help"} <= names and not {"clear", "resume", "fork"} & names
    assert editor.prompt("/title *bold* <b>") == "end_turn" and editor.said() == "```\nTitle: *bold* <b>\n```"
    editor.prompt("/help")
    assert "/greet" in editor.said() and editor.updates("session_info_update")[-1]["title"] == "*bold* <b>"
    for line in ("/nonsense", "/clear", "/mode nonsense"):
        assert kind_of(lambda line=line: editor.prompt(line))[0] == "command_refused"
    assert not server.requests
    server.script += [Say("ahoy"), call("write", path="a.txt", content="x"), Say("mended"), Say("a path")]
    editor.answers += ["once", "1"]
    editor.prompt("/greet")
    editor.prompt("/fix the boat")
    assert "Say ahoy." in server.requests[0].text and "Mend the boat at once." in server.requests[1].text
    editor.prompt("/undo")
    assert not (product.workspace / "a.txt").exists()
    editor.prompt("/usr/bin/env is missing")
    assert server.requests[-1].said[-1].endswith("\n/usr/bin/env is missing")


def test_notices_and_compaction_go_only_to_an_editor_that_announces_them(product, server, open_editor):
    product.configure(modell="m")
    rich, plain = open_editor(session={"notices": {}, "compaction": {}}), open_editor()
    for editor in (rich, plain):
        editor.new()
        server.script += [Say("long " * 2000, step=5000), Say("short"), Say("and more"), Say("the summary")]
        for line in ("one", "two", "three", "/compact"):
            editor.prompt(line)
    assert "is model meant" in rich.updates("notice")[0]["title"] and "meant" not in rich.said()
    assert [each["status"] for each in rich.updates("compaction_update")] == ["in_progress", "completed"]
    assert "is model meant" in plain.said() and not plain.updates("notice", "compaction_update")


def test_a_child_in_the_background_keeps_a_prompt_open(product, server, open_editor):
    gate = threading.Event()

    def reply(request):
        if request.said[0] == "the errand":
            return (
                Say("child's report")
                if request.results
                else gate.wait(15) and call("write", path="c", content="x")
            )
        if request.said[0] == "hang":
            return HANG
        if "has ended" in request.said[-1]:
            return Say("heard it")
        if request.said[-1].startswith("start ") and request.body["messages"][-1]["role"] == "user":
            return call("task", agent="work", label="Errand", prompt=request.said[-1][6:], background=True)
        return Say("meanwhile")

    server.otherwise = reply
    (editor := open_editor("--agents", "on")).new()
    editor.answers += ["once"]
    first = editor.send("start the errand")
    wait_until(lambda: "meanwhile" in editor.said())
    assert editor.choose("approval", "default") and not first.done()
    second = editor.send("anything else")
    assert first.result(15).stop_reason == "end_turn"
    wait_until(lambda: editor.said().count("meanwhile") == 2)
    gate.set()
    assert second.result(15).stop_reason == "end_turn" and editor.said().endswith("heard it")
    _, child, write = editor.calls
    assert (child["status"], shown(child), write["title"]) == (
        "completed",
        "child's report",
        "Errand: Write c",
    )
    assert "Asked by work: Errand" in shown(editor.asked()[0]["toolCall"]) and "result" in editor.received[-1]

    third = editor.send("start hang")
    assert server.hanging.wait(15)
    editor.cancel()
    assert third.result(15).stop_reason == "cancelled" and server.abandoned.wait(15)
    assert editor.calls[-1]["status"] == "failed" and "result" in editor.received[-1]
