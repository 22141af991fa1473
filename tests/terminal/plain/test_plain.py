import json
import os
import signal
import threading
import time

import pytest

from crystalcode.engine.config.known_models import Listed
from tests.support.dialects import Say, call, chat
from tests.support.pty import LineTerminal
from tests.support.server import HANG, Raw, document

PROMPT = "Work> "


def plain(product, *flags):
    return LineTerminal(product, "--plain", *flags)


def test_a_whole_conversation_has_labels_numbers_and_no_escape(product, server):
    path = product.write("f", "old\n")
    question = {"question": "Which?", "options": [{"label": "A"}, {"label": "B"}], "multiple": True}
    server.script += [
        Say("Editing\x1b[2J.", [("edit", {"path": "f", "old_string": "old", "new_string": "new"})], "Hm."),
        call("bash", command="echo \x1b[8mhidden\u202e"),
        call("question", questions=[question, {"question": "Name?"}]),
        Say("Done."),
    ]
    with plain(product) as terminal:
        terminal.expect(PROMPT, "fix \\\rit\r")
        terminal.expect("[Thinking] Hm.\n[Assistant] Editing")
        terminal.expect("  -old\n  +new\n")
        terminal.expect("Approve? ", "\ryes please\r1\r")
        terminal.expect("echo \\x1b[8mhidden\\u202e")
        terminal.expect("Approve? ", "n too risky\r")
        terminal.expect("  2. B\n", "2, 1\r")
        terminal.expect("Name?", "my own\r")
        terminal.expect(f"[Assistant] Done.\n\n{PROMPT}", "\x04")
        terminal.expect("Resume with crystal --resume")
        assert terminal.process.wait(5) == 0 and "\x1b" not in terminal.text
    assert path.read_text() == "new\n" and server.requests[0].said == ["fix \nit"]
    _, denial, answers = server.requests[-1].results
    assert denial.endswith("too risky") and answers.endswith('[["B","A"],["my own"]]}')


def test_typing_ahead_approves_nothing_and_is_kept(product, server):
    typed = threading.Event()
    server.script += [
        Raw([*chat(Say("Wait"))[:1], typed, *chat(call("bash", command="touch ran"))]),
        Say("a"),
        Say("b"),
    ]
    with plain(product) as terminal:
        terminal.expect(PROMPT, "go\r")
        terminal.expect("Wait", "y\r")
        terminal.expect("y\n")
        typed.set()
        terminal.expect("Approve? ", "n\r")
        terminal.expect("[Assistant] b")
    assert not (product.workspace / "ran").exists() and server.requests[-1].said == ["go", "y"]


def test_ctrl_c_stops_a_turn_or_a_prompt_and_twice_exits(product, server):
    server.script += [HANG, call("bash", command="exit"), Say("Still here.")]
    with plain(product) as terminal:
        terminal.expect(PROMPT, "go\r")
        assert server.hanging.wait(10)
        terminal.send("\x03")
        terminal.expect(f"Interrupted.\n\n{PROMPT}", "again\r")
        terminal.expect("Approve? ", "\x03")
        terminal.expect(PROMPT, "and again\r")
        terminal.expect(f"Still here.\n\n{PROMPT}", "\x03")
        terminal.expect(f"again to exit.\n\n{PROMPT}", "\x03")
        assert terminal.process.wait(5) == 0


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="needs the ids of threads")
def test_an_interrupt_that_misses_the_waiting_thread_still_ends_a_prompt(product, server):
    server.script.append(call("bash", command="exit"))
    with plain(product) as terminal:
        terminal.expect(PROMPT, "go\r")
        terminal.expect("Approve? ")
        time.sleep(0.1)
        threads = {*map(int, os.listdir(f"/proc/{terminal.process.pid}/task"))} - {terminal.process.pid}
        os.kill(min(threads), signal.SIGINT)
        terminal.expect("Interrupted.")


def test_what_is_typed_joins_the_history(product, server):
    server.script.append(Say("Hi."))
    with plain(product) as terminal:
        terminal.expect(PROMPT, "hello\r")
        terminal.expect("Hi.")
    assert product.load("prompt-history.jsonl")["text"] == "hello"


@pytest.mark.parametrize(("answer", "trusted"), [("y", True), ("n", False)])
def test_the_trust_prompt(product, answer, trusted):
    product.save("trusted.json", {})
    with plain(product) as terminal:
        terminal.send("y\r")
        terminal.expect("Trust this folder? ", f"{answer}\r/quit\r")
        assert terminal.process.wait(10) == (0 if trusted else 4)
    assert product.load("trusted.json") == ({"directories": [str(product.workspace)]} if trusted else {})


def test_a_pipe_drives_it_too_and_commands_save_no_flag(product, server):
    server.script += [call("bash", command="touch ran"), Say("One."), Say("Two.")]
    lines = "go\ny\n/MODEL my-gemini m\n/nope\n/model openai gpt-5.6-sol\n/plan\nmore"
    outcome = product.command("--model-calls", "7", stdin=lines)
    assert outcome.code == 0 and (product.workspace / "ran").exists()
    assert "unknown command" in outcome.out and "no API key for openai" in outcome.out
    assert "Plan> more\n[Assistant] Two." in outcome.out
    assert (server.requests[-1].protocol, len(server.requests[-1].results)) == ("gemini", 1)
    assert {**product.load("config.json"), "retry": 0} == {"provider": "my-gemini", "model": "m", "retry": 0}


def test_resuming_by_picker_recalls_the_conversation(product):
    product.run(Say("First answer."), task="first task")
    with plain(product, "--resume") as terminal:
        terminal.expect("1. first task")
        terminal.expect("Agent: First answer.", "kiwi\r")
        terminal.expect("Nothing matches.", "FIRST answer\r")
        terminal.expect("1. first task", "1\r")
        terminal.expect("[You] first task\n[Assistant] First answer.")


def test_a_line_that_the_terminal_cut_is_not_sent(product, server):
    with plain(product) as terminal:
        terminal.expect(PROMPT, "x" * 3000)
        terminal.expect("x" * 3000, "y" * 2000 + "\r")
        terminal.expect("was not sent")
    assert not server.requests


def test_a_session_is_listed_where_it_moved_to(product, server):
    product.write(".git/HEAD", "")
    product.write("sub/f", "")
    server.script += [Say("a"), Say("b")]
    assert "Title" in product.command(stdin="one\n/cd sub\ntwo\n/sessions\n").out
    assert "Title" in product.command(stdin="/sessions\n").out  # It is still in the repository.
    (product.workspace / ".git").rename(product.workspace / "git")
    assert "No saved sessions" in product.command(stdin="/sessions\n").out


@pytest.fixture
def newcomer(product):
    for name in ("config.json", "providers.json"):
        (product.home / name).unlink()
    return product


def test_first_run_takes_a_key_unseen_and_saves_it_privately(newcomer):
    with plain(newcomer) as terminal:
        terminal.expect("1. Enter an API key", "1\r")
        terminal.expect("3. anthropic", "3\r")
        terminal.expect("API key (it will not show): ", "sk-typed-secret\r")
        terminal.expect("Which model?", "2\r")
        terminal.expect(PROMPT)
        assert "sk-typed" not in terminal.text
    assert newcomer.load("credentials.json") == {"anthropic": {"apiKey": "sk-typed-secret"}}
    assert (newcomer.home / "credentials.json").stat().st_mode & 0o777 == 0o600
    assert newcomer.load("config.json")["model"] == list(Listed("anthropic"))[1]


def test_first_run_offers_what_is_there_and_pulls_a_model(newcomer, server):
    newcomer.env |= {"GEMINI_API_KEY": "k", "OLLAMA_HOST": f"{server.origin}/ollama"}
    newcomer.env["LLAMACPP_HOST"] = f"{server.origin}/openai"
    steps = [{"status": "pulling", "total": 4 * 10**9, "completed": n * 10**9} for n in range(5)]
    server.pages = {
        "/api/tags": document({"models": []}),
        "/v1/models": document({"data": [{"id": "loaded"}]}),
        "/api/pull": Raw([json.dumps(step).encode() + b"\n" for step in (*steps, {"status": "success"})]),
    }
    server.script.append(Say("Hello."))
    with plain(newcomer) as terminal:
        terminal.expect("1. Use gemini - with the key in GEMINI_API_KEY\n  2. Use Ollama")
        terminal.expect("3. Use llama.cpp", "2\r")
        terminal.expect("1. qwen3:8b - download it now", "1\r")
        terminal.expect(f"pulling (4,000 MB) [{'#' * 40}] 100%")
        terminal.expect(PROMPT, "hi\r")
        terminal.expect("Hello.")
    assert server.requests[0].body["model"] == newcomer.load("config.json")["model"] == "qwen3:8b"


def test_first_run_hides_a_password_and_a_stalled_pull_can_be_interrupted(newcomer, server):
    newcomer.env["OLLAMA_HOST"] = server.origin.replace("//", "//me:s3cret@")
    server.pages = {"/api/tags": document({"models": []}), "/api/pull": Raw([b'{"status":"stuck"}\n', HANG])}
    with plain(newcomer) as terminal:
        terminal.expect("1. Use Ollama", "1\r")
        terminal.expect("download it now", "1\r")
        terminal.expect("stuck", "\x03")
        assert terminal.process.wait(5) == 5 and "s3cret" not in terminal.text


def test_first_run_with_nothing_offers_the_demo(newcomer):
    with plain(newcomer) as terminal:
        terminal.expect("2. Watch the demo", "2\r")
        terminal.expect("[Bash]")
        terminal.send("\x03")
        terminal.expect("The replies were scripted")


def test_without_a_terminal_nothing_looks_for_servers(newcomer, server):
    newcomer.env["OLLAMA_HOST"] = server.origin
    for arguments in ([], ["run", "go"]):
        outcome = newcomer.command(*arguments)
        assert outcome.code == 1 and "DEEPSEEK_API_KEY" in outcome.err
    assert server.connections == 0


def test_a_pipe_in_an_untrusted_folder_is_not_told_of_a_flag_that_only_run_has(product):
    product.save("trusted.json", {"directories": []})
    piped, run = product.command(stdin="go"), product.command("run", "go")
    assert piped.code == run.code == 4 and "on a terminal" in piped.err
    assert "--workspace-trust" in run.err and "--workspace-trust" not in piped.err
