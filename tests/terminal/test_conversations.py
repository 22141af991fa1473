"""One set of conversations, held with each interactive front end."""

import json
import threading

import pytest

from display.testing import Terminal
from tests.support.dialects import Say, call, chat
from tests.support.product import CRYSTAL, png, wait_until
from tests.support.server import HANG, Raw, document

FULL = ("--approval", "full")


class Talk:
    """Both front ends run on the same emulated terminal, which is tall enough that nothing scrolls away."""

    def __init__(self, product, is_plain, flags):
        self.is_plain = is_plain
        command = [CRYSTAL, *["--plain"] * is_plain, *flags]
        self.terminal = Terminal(command, env=product.env, cwd=product.workspace, size=(160, 150))
        self.terminal.wait_for("Work>" if is_plain else " · m · ")

    def say(self, message, awaited=""):
        """Sends a line. With `awaited`, waits until that is shown once more and the front end is idle."""
        before = self.terminal.text.count(awaited)
        self.terminal.type(message, "enter")
        if awaited:
            self.terminal.wait_until(lambda: self.terminal.text.count(awaited) > before and self.is_idle)

    @property
    def is_idle(self):
        rows = self.terminal.rows
        return [row for row in rows if row][-1].endswith(">") if self.is_plain else rows[-3] == ""

    def answer(self, key):
        self.terminal.wait_for("Approve?" if self.is_plain else "Y Once")
        self.terminal.type(key, *["enter"] * self.is_plain)

    def finds(self, text):
        self.terminal.type(f"/find {text}", "enter")
        if self.is_plain:
            self.terminal.wait_until(lambda: "Work>" in self.terminal.text.partition(f"/find {text}\n")[2])
            return text in self.terminal.text.partition(f"/find {text}\n")[2]
        self.terminal.wait_for("Find")
        self.terminal.watch(0.2)
        is_found = "No match" not in self.terminal.text
        self.terminal.type("escape")
        self.terminal.wait_until(lambda: "Find" not in self.terminal.text)
        return is_found


@pytest.fixture(params=["screen", "plain"])
def talk(request, product):
    talks = []

    def start(*flags):
        talks.append(Talk(product, request.param == "plain", flags))
        return talks[-1]

    yield start
    for each in talks:
        each.terminal.close()


def test_a_message_is_trimmed_answered_remembered_and_saved(talk, product, server):
    server.script.append(Say("An answer."))
    with_it = talk()
    with_it.say("  hello  ", "An answer.")
    with_it.say("/quit")
    with_it.terminal.wait_for("Resume with crystal --resume")
    assert server.requests[0].said == ["hello"]
    history = (product.home / "prompt-history.jsonl").read_text().splitlines()
    assert [json.loads(line)["text"] for line in history] == ["hello", "/quit"]


@pytest.mark.parametrize(("key", "is_made"), [("y", True), ("n", False)])
def test_a_change_waits_for_its_answer(talk, product, server, key, is_made):
    server.script += [call("write", path="f", contents="x"), Say("Finished.")]
    with_it = talk()
    with_it.say("write it")
    with_it.answer(key)
    with_it.terminal.wait_for("Finished.")
    assert (product.workspace / "f").exists() == is_made


def test_the_operators_own_command_needs_no_approval_and_the_model_hears_of_it(talk, server):
    server.script.append(Say("Seen."))
    with_it = talk()
    with_it.say(" !echo $((6 * 7))x", "42x")
    with_it.say("and?", "Seen.")
    told = "".join(server.requests[0].said)
    assert "42x" in told and told.endswith("and?")


def test_an_interrupt_ends_the_turn_and_not_the_conversation(talk, server):
    server.script += [Raw([*chat(Say("Begun. "))[:1], HANG]), Say("Second.")]
    with_it = talk()
    with_it.say("one")
    with_it.terminal.wait_for("Begun.")
    with_it.terminal.type("ctrl+c")
    with_it.terminal.wait_until(lambda: "Interrupted." in with_it.terminal.text and with_it.is_idle)
    with_it.say("two", "Second.")
    assert "Begun." in server.requests[-1].text


def test_what_is_typed_during_a_turn_runs_after_it_in_order(talk, server):
    go_on = threading.Event()
    server.script += [Raw([*chat(Say("Begun. "))[:1], go_on, *chat(Say("End."))]), Say("Two."), Say("Three.")]
    with_it = talk()
    with_it.say("one")
    with_it.terminal.wait_for("Begun.")
    with_it.say("two")
    with_it.say("three")
    go_on.set()
    with_it.terminal.wait_for("Three.")
    assert [request.said[-1] for request in server.requests] == ["one", "two", "three"]


def test_failures_leave_the_conversation_going(talk, server):
    server.script += [document({"error": {"message": "No such key"}}, 401), Say("Better.")]
    with_it = talk()
    with_it.say("/nonsense", "unknown command")
    with_it.say("/cd /no/such/place", "Cannot work in")
    with_it.say("one", "No such key")
    with_it.say("two", "Better.")


def test_find_reaches_what_a_compaction_has_summarized(talk, product, server):
    product.write("f", "a rare line\n")
    server.script += [call("read", path="f"), Say("The marmot sleeps."), Say("A summary.")]
    with_it = talk()
    with_it.say("look", "The marmot sleeps.")
    with_it.say("/compact full", "Compacted the context")
    assert with_it.finds("marmot") and with_it.finds("rare line") and not with_it.finds("wombat")


def test_an_image_goes_with_the_next_message_alone(talk, product, server):
    product.define_model(imageInput=True)
    product.write("a.png", png())
    server.script += [Say("A dot."), Say("Nothing.")]
    with_it = talk()
    with_it.say("/attach a.png", "[Image #1]")
    with_it.say(" what is it", "A dot.")
    with_it.say("/clear", "New session.")
    with_it.say("and now", "Nothing.")
    assert ["data:image/png" in request.text for request in server.requests] == [True, False]


def test_a_resumed_session_shows_what_was_said(talk, product):
    saved = product.run(Say("An earlier answer."), task="an earlier task").session
    with_it = talk()
    with_it.say(f"/resume {saved}", "An earlier answer.")
    assert "an earlier task" in with_it.terminal.text


def test_a_setting_takes_effect_at_once_and_is_saved(talk, product, server):
    server.script += [Say("First.", reasoning="Pondering."), Say("Second.", reasoning="Musing.")]
    with_it = talk()
    with_it.say("one", "First.")
    assert "Pondering." in with_it.terminal.text
    with_it.say("/verbose thinking off", "Verbose thinking: off")
    with_it.say("two", "Second.")
    assert "Musing." not in with_it.terminal.text and product.load("config.json")["verboseThinking"] is False


@pytest.mark.parametrize("by_letter", [False, True])
def test_undo_takes_a_turn_back(talk, product, server, by_letter):
    server.script += [call("write", path="f", contents="x"), Say("Written.")]
    with_it = talk(*FULL)
    with_it.say("write it", "Written.")
    with_it.say("/undo")
    with_it.terminal.wait_for("Leave it")
    with_it.terminal.type(*["y"] if by_letter else ["1"] * with_it.is_plain, "enter")
    wait_until(lambda: not (product.workspace / "f").exists())


def test_a_side_question_leaves_no_trace(talk, server):
    server.script += [Say("On the side."), Say("Main.")]
    with_it = talk()
    with_it.say("/btw why?", "On the side.")
    with_it.terminal.type(*["enter"] * (not with_it.is_plain))
    with_it.say("go", "Main.")
    assert server.requests[-1].said == ["go"]
