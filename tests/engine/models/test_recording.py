"""`--record`, and the replay of what it saves: in another folder, with no key and no server."""

import json
import os
import re
import signal
import stat
import threading
from contextlib import closing

import pytest

from crystalcode.engine.models import replay, script
from crystalcode.engine.models.script_file import ScriptFile
from crystalcode.engine.models.selector import Choice
from tests.support.dialects import Say, call, chat
from tests.support.product import KEY, ROOT, Product, files_limited_to, png
from tests.support.repositories import git, make_repository
from tests.support.screen import KEYS_SHOWN, idle, open_screen, say
from tests.support.server import DROP, HANG, Raw, refusal

FULL = ["--approval", "full", "--agents", "on"]
ALLOW = Say('{"outcome": "allow", "risk_level": "low", "user_authorization": "high", "rationale": "Fine."}')


@pytest.fixture
def tape(tmp_path):
    return tmp_path / "tape.json"


@pytest.fixture
def other(product, tmp_path, server, dead_port):
    """Somebody else's machine, which has no provider and no key."""
    made = Product(tmp_path.resolve() / "other", server, dead_port)
    (made.home / "providers.json").unlink()
    made.save("config.json", {})
    return made


def playing(tape):
    return ["--protocol", "script", "--base-url", str(tape)]


def files(product):
    found = (path for path in product.workspace.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {str(path.relative_to(product.workspace)): path.read_bytes() for path in found}


def turns(tape):
    return json.loads(tape.read_text())["turns"]


def write(name, text="1\n"):
    return call("write", path=name, contents=text)


def record_and_replay(product, other, tape, *replies, flags=FULL):
    first = product.run(*replies, flags=[*flags, "--record", str(tape)])
    asked = len(product.server.requests)
    again = other.run(flags=[*flags, *playing(tape)])

    def gist(outcome):
        calls = [(record["name"], record["status"]) for record in outcome.of("tool_use")]
        return outcome.code, [record["text"] for record in outcome.of("text")], calls

    assert gist(again) == gist(first), (first, again)
    assert files(other) == files(product) and len(product.server.requests) == asked
    return first, again


def by_agent(server, **scripts):
    """Replies for the parent, and for each child by the first word of its prompt."""

    def answer(request):
        step = scripts["parent" if "task" in request.tool_names else request.said[0].split()[0]].pop(0)
        return step(request) if callable(step) else step

    server.otherwise = answer


def task(prompt, label="Job", **more):
    return ("task", {"agent": "general", "label": label, "prompt": prompt, **more})


def found(pattern, request):
    return re.findall(pattern, "\n".join(request.results))


def test_a_full_screen_session_replays_to_the_same_files_and_answer(product, other, server, tape):
    def converse(terminal, is_live):
        say(terminal, "make a", KEYS_SHOWN)
        terminal.type("y")
        terminal.wait_for("Made a.")
        idle(terminal)
        say(terminal, "/btw why?", "Because.")
        terminal.type("escape")
        terminal.wait_until(lambda: "Because." not in terminal.text)
        say(terminal, "ramble", "Begun.")
        if is_live:  # The replay stops there by itself.
            terminal.type("ctrl+c")
        terminal.wait_for("Interrupted")
        idle(terminal)
        say(terminal, "/model my-anthropic m", "Model: ")
        say(terminal, "/compact full", "Compacted")
        idle(terminal)
        terminal.type("/clear", "enter")
        terminal.wait_until(lambda: "Compacted" not in terminal.text)
        say(terminal, "make b", KEYS_SHOWN)
        terminal.type("y")
        terminal.wait_for("All is done.")

    server.script += [write(f"{product.workspace}/a", "é\r\n"), Say("Made a."), Say("Because.")]
    server.script += [Raw([*chat(Say("Begun. "))[:1], HANG]), Say("A summary.")]
    server.script += [call("bash", command=f"cp {product.workspace}/a b"), Say("All is done.")]
    with open_screen(product, "--record", str(tape)) as terminal:
        converse(terminal, True)
    product.workspace.rename(product.workspace.with_name("gone"))
    with open_screen(other, *playing(tape)) as terminal:
        converse(terminal, False)
    product.workspace.with_name("gone").rename(product.workspace)
    assert files(other) == files(product) and files(other).keys() == {"a", "b"} and len(server.requests) == 7
    assert [turn["user"] for turn in turns(tape) if "user" in turn] == ["make a", "ramble", "make b"]
    assert stat.S_IMODE(tape.stat().st_mode) == 0o600 and other.load("config.json") == {}


def test_a_turn_that_was_interrupted_in_a_tool_leaves_the_rest_to_the_next_message(
    product, other, server, tape
):
    server.script += [call("bash", command="touch began; [ -e quick ] || sleep 60"), Say("Second answer.")]
    with open_screen(product, *FULL, "--record", str(tape)) as terminal:
        terminal.type("one", "enter")
        terminal.wait_until((product.workspace / "began").exists)
        terminal.type("ctrl+c")
        terminal.wait_for("Interrupted")
        idle(terminal)
        say(terminal, "two", "Second answer.")
    other.write("quick", "")
    out = other.command("--plain", *FULL, *playing(tape), stdin="one\ntwo\n").out
    assert re.search(r"(?s)recorded turn was ended here.*Second answer\.", out) and "no turn left" not in out


def test_plain_mode_records(product, other, server, tape):
    server.script += [write("a"), Say("First."), Say("Second.")]
    product.command("--plain", *FULL, "--record", str(tape), stdin="one\ntwo\n")
    out = other.command("--plain", *FULL, *playing(tape), stdin="one\ntwo\n").out
    assert re.search(r"(?s)First\..*Second\.", out) and files(other) == {"a": b"1\n"}


def test_children_side_by_side_get_their_own_turns_and_are_continued_by_id(product, other, server, tape):
    def go_on(request):
        return Say(calls=[task("More.", sessionId=found(r"sessionId: (\w+)", request)[1])])

    b_is_done = threading.Event()
    by_agent(
        server,
        parent=[Say(calls=[task("A now"), task("B now")]), go_on, Say("Done.")],
        A=[lambda _: b_is_done.wait(20) and write("a"), Say("From A.")],
        B=[write("b"), lambda _: b_is_done.set() or Say("From B."), write("c"), Say("B again.")],
    )
    _, again = record_and_replay(product, other, tape)
    reports = [record["output"].replace("]", "").split()[1::2] for record in again.of("tool_use")]
    assert [words[0] for words in reports] == ["A.", "B.", "again."] and reports[1][1] == reports[2][1]


def test_a_background_childs_report_comes_in_the_same_round_though_it_is_now_quick(
    product, other, server, tape
):
    parent_is_waiting = threading.Event()
    by_agent(
        server,
        parent=[
            Say(calls=[task("A now", background=True), ("bash", {"command": "sleep 0.3"})]),
            lambda _: parent_is_waiting.set() or Say("Waiting."),
            Say("It has reported."),
        ],
        A=[lambda _: parent_is_waiting.wait(20) and Say("From A.")],
    )
    _, again = record_and_replay(product, other, tape)
    assert again.of("text")[-1]["text"] == "It has reported."


def test_a_childs_branch_and_work_tree_are_followed(product, other, server, tape):
    def commit(request):
        there = re.search(r"work tree, (\S+)\. ", request.said[0])[1]
        return call("bash", command=f"echo 2 > {there}/new && git add new && git commit -qm new")

    def merge(request):
        return call("bash", command=f"git merge -q {found('agent-job-[0-9a-f]{4}', request)[0]}")

    for each in (product, other):
        make_repository(each)
    by_agent(
        server, parent=[Say(calls=[task("A now", worktree=True)]), merge, Say("Ok.")], A=[commit, Say("In.")]
    )
    record_and_replay(product, other, tape)
    assert git(other.workspace, "log", "-1", "--format=%s") == "new"


def test_a_tasks_id_and_a_saved_outputs_path_are_followed_also_after_a_resume(product, other, tape):
    earlier = product.run(call("list"), Say("Seen.")).session
    replies = [
        call("bash_start", command="sleep 60"),
        lambda request: call("bash_stop", taskId=found(r"taskId: (\S+)", request)[0]),
        call("bash", command="seq 100000"),
        lambda request: call("bash", command=f"cp {found('read: (/[^]]+)', request)[0]} whole"),
        Say("Done."),
    ]
    product.run(*replies, flags=[*FULL, "--resume", earlier, "--record", str(tape)])
    again = other.run(flags=[*FULL, *playing(tape)])
    assert [record["status"] for record in again.of("tool_use")] == ["success"] * 4, again
    assert files(other) == files(product) and files(other)["whole"].endswith(b"\n100000\n")


def test_retries_and_repairs_leave_only_the_reply_that_counted(product, other, tape):
    replies = [refusal("Busy.", 503), Raw([*chat(Say("Void. "))[:1], DROP]), write("a")]
    replies += [refusal("The content is not allowed."), call("write"), Say(calls=[("write", '{"path": "b')])]
    first, again = record_and_replay(product, other, tape, *replies, Say("Done."))
    assert first.of("retry") and not again.of("retry") and "Busy." in tape.read_text()


@pytest.mark.parametrize(
    ("ending", "code"),
    [
        (refusal("No such key.", 401), 2),
        (Say("Half", finish="length"), 3),
        (Say("No", finish="content_filter"), 2),
    ],
)
def test_a_bad_ending_replays(product, other, tape, ending, code):
    first, again = record_and_replay(product, other, tape, write("a"), ending)
    assert again.code == code and again.of("error")[0]["message"] == first.of("error")[0]["message"]


def test_side_models_need_no_key_and_take_no_turn_of_the_agents(product, other, tape):
    flags = [
        "--approval",
        "review",
        "--approval-provider",
        "my-gemini",
        "--approval-model-id",
        "m",
        "--pursue",
    ]
    done = Say('{"verdict": "done", "reason": "It is there.", "evidence": [2, 3]}')
    _, again = record_and_replay(
        product, other, tape, call("bash", command="touch a"), ALLOW, Say("Done."), done, flags=flags
    )
    assert again.code == 0 and [turn.get("for") for turn in turns(tape)] == [None, "review", None, "pursue"]
    # With no reviewer and no checker, their turns are passed over.
    assert other.run(flags=[*FULL, *playing(tape)]).of("text")[-1]["text"] == "Done."


def test_a_compaction_comes_again_and_one_that_was_not_recorded_does_no_harm(product, other, tape):
    product.define_model(contextWindow=20_000)
    replies = [Say("word " * 3000, [("list", {})], step=9000), Say(calls=[("tree", {})], tokens=(19_000, 10))]
    _, again = record_and_replay(product, other, tape, *replies, Say("The summary."), Say("Done."))
    assert "The summary." in next(other.home.glob("sessions/*.jsonl")).read_text(), again
    tape.write_text(json.dumps({"version": 2, "turns": [t for t in turns(tape) if "for" not in t]}))
    again = other.run(flags=playing(tape))
    assert (again.code, again.of("text")[-1]["text"]) == (0, "Done.") and "ompacted" in again.out


def test_the_replayed_model_takes_images_if_the_recorded_one_did(product, other, tape):
    product.define_model(imageInput=True)
    for each in (product, other):
        each.write("a.png", png())
    replies = [call("view_image", path="a.png"), Say("A dot.")]
    _, again = record_and_replay(product, other, tape, *replies, flags=["--image", "a.png"])
    assert again.of("tool_use")[0]["images"] == [2]


def test_no_secret_is_recorded(product, tape):
    product.env["DEPLOY_TOKEN"] = secret = 'to"ken-8f3a9c1d77'
    said = Say(f"It is {KEY}.", [("write", {"path": "a", "contents": secret})], reasoning=KEY)
    flags = [*FULL, "--record", str(tape)]
    outcome = product.run(said, refusal(f"{KEY} is wrong", 401), flags=flags, task=f"use {KEY}")
    assert not re.search(f"{KEY}|8f3a9c1d77", tape.read_text()) and "[masked:DEPLOY_TOKEN" in tape.read_text()
    assert "its replay differs" in outcome.of("note")[0]["message"] and files(product)["a"] == secret.encode()


def test_a_folder_that_a_shell_would_split_never_goes_into_a_command(product, other, tape):
    replies = [
        write(f"{product.workspace}/a"),
        call("bash", command=f"touch {product.workspace}/b"),
        Say("Ok."),
    ]
    product.run(*replies, flags=[*FULL, "--record", str(tape)])
    (odd := other.workspace / "x; touch y").mkdir()
    again = other.run(flags=[*FULL, *playing(tape), "--workspace", str(odd), "--workspace-trust", "off"])
    assert again.code == 2 and "a shell would misread" in again.out and [*files(other)] == ["x; touch y/a"]


def test_a_killed_session_leaves_its_turns(product, server, tape):
    server.script += [write("a"), HANG]
    with product.start("run", *FULL, "--record", str(tape), "go") as process:
        server.hanging.wait(20)
        second = product.run(flags=["--record", str(tape)])
        process.send_signal(signal.SIGKILL)
    assert [turn["calls"][0]["name"] for turn in turns(tape)] == ["write"]
    assert second.code == 1 and "Another session is recording" in second.err


def test_the_file_loads_after_every_byte_of_a_turn_and_a_turn_writes_only_itself(tape, monkeypatch):
    real, seen, sizes = ScriptFile._write, [], []

    def slowly(file, data, offset):
        sizes.append(len(data))
        for end in range(min(len(data), 4), len(data) + 1):
            real(file, data[:end], offset)
            seen.append(len(script.load(str(tape)).turns))

    with closing(ScriptFile(str(tape))) as file:
        file.append({"text": "first"})
        monkeypatch.setattr(ScriptFile, "_write", slowly)
        for _ in range(3):
            file.append({"text": 'é\n"]} */'})
    assert seen == sorted(seen) and {*seen} == {1, 2, 3, 4} and sizes == sizes[:2] * 3
    assert turns(tape)[3] == {"text": 'é\n"]} */'}


def test_a_full_disk_leaves_the_turns_so_far(tape):
    with closing(ScriptFile(str(tape))) as file:
        file.append({"text": "first"})
        with files_limited_to(200), pytest.raises(OSError):
            file.append({"text": "x" * 300})
    assert turns(tape) == [{"text": "first"}]


def test_the_session_outlives_its_recording(product, tape):
    outcome = product.run(
        call("bash", command=f"rm {tape}"), Say("Done."), flags=[*FULL, "--record", str(tape)]
    )
    assert outcome.code == 0 and "ends here: It was moved" in outcome.of("note")[0]["message"]


@pytest.mark.parametrize(
    "content", ["my notes", '{"turns": []}', '{"version": 1, "turns": [], "game": "go"}']
)
def test_a_file_that_is_no_script_is_left_alone(product, server, tape, content):
    tape.write_text(content)
    outcome = product.run(flags=["--record", str(tape)])
    assert (outcome.code, tape.read_text(), server.requests) == (
        1,
        content,
        [],
    ) and "no script" in outcome.err


def test_a_place_that_cannot_be_written_costs_no_request(product, server, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path in (tmp_path, tmp_path / "absent/a.json", tmp_path / "pipe"):
        outcome = product.run(flags=["--record", str(path)])
        assert outcome.code == 1 and f"Cannot record to {path}" in outcome.err and not server.requests


def test_a_script_is_replaced_only_by_a_first_turn_and_never_while_it_plays(product, tape):
    tape.write_bytes(old := (ROOT / "fixtures/script-1.json").read_bytes())
    assert "being played" in product.run(flags=[*playing(tape), "--record", str(tape)]).err
    assert product.run(flags=["--record", str(tape), "--mode", "absent"]).code == 1
    assert tape.read_bytes() == old
    product.run(Say("New."), flags=["--record", str(tape)])
    assert [turn["text"] for turn in turns(tape)] == ["New."] and stat.S_IMODE(tape.stat().st_mode) == 0o600


def test_the_frozen_recording_replays(other):
    flags = ["--approval", "review", "--agents", "on", *playing(ROOT / "fixtures/script-2.json")]
    first = other.run(flags=flags)
    texts = [record["text"] for record in first.of("text")]
    assert texts == ["I will wait.", f"The note is in {other.workspace}/hello.txt."] and first.code == 0
    assert files(other) == {"hello.txt": b"hello\n"} and first.of("step_finish")[0]["contextWindow"] == 64_000
    out = other.command("--plain", *flags, stdin="one\ntwo\nthree\n").out
    assert re.search(r"(?s)There is\n.*Interrupted.*There is no\n.*output limit", out), out


def test_a_turn_that_nobody_asks_for_holds_the_others_up_only_for_a_while(open_agent, tape, monkeypatch):
    monkeypatch.setattr(replay, "_PATIENCE_SECONDS", 0.05)
    tape.write_text('{"version": 2, "ordered": true, "turns": [{"child": "Absent"}, {"text": "Mine."}]}')
    agent = open_agent(choice=Choice(base_url=str(tape), protocol="script"))
    assert agent.turn().stop == "completed" and "overdue" in repr(agent.events)
