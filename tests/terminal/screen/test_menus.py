"""The pickers of bare commands, for a person and for a script that does not expect them."""

import pytest

from tests.support.dialects import Say, call
from tests.support.screen import draft_is, held, idle, open_screen, say

OPEN = "Esc Back"


def closed(terminal):
    terminal.wait_until(lambda: OPEN not in terminal.text)


@pytest.fixture
def many(product):
    """Enough models for the picker to filter."""
    providers = product.load("providers.json")
    providers["my-openai"]["models"] |= {name: {"contextWindow": 99_000} for name in ("go-1", "b", "c")}
    product.save("providers.json", providers)
    return product


@pytest.mark.parametrize(
    ("line", "current", "chosen"),
    [("/theme", "default", "Theme: dark"), ("/mode", "work", "Mode: Plan"), ("/model", "m", "Model: ")],
)
def test_the_current_choice_is_selected_and_only_a_move_changes_it(product, line, current, chosen):
    before = (product.home / "config.json").read_text()
    with open_screen(product) as terminal:
        for keys in (("down", "escape"), ("enter",)):
            say(terminal, line, OPEN)
            assert f"› * {current}" in terminal.text.lower()
            terminal.type(*keys)
            closed(terminal)
        assert chosen not in terminal.text and (product.home / "config.json").read_text() == before
        say(terminal, line, OPEN)
        terminal.type("down", "enter")
        terminal.wait_for(chosen)


def test_a_long_list_filters_and_text_alone_never_chooses(many):
    with open_screen(many) as terminal:
        say(terminal, "/model", "Type to filter")
        terminal.type("gemini")
        terminal.wait_for("Enter twice")
        terminal.watch(0.3)
        terminal.type("enter")
        terminal.wait_for("Enter Choose")
        assert many.load("config.json")["provider"] == "my-openai" and "my-anthropic" not in terminal.text
        terminal.type("enter")
        terminal.wait_for("Model: my-gemini m")
    assert many.load("config.json")["provider"] == "my-gemini"


@pytest.mark.parametrize(
    ("line", "following", "pause"),
    [("/mode", "plan", 0.3), ("/theme", "dark", 0), ("/model", "go", 0), ("/model", "hello there", 0.3)],
)
def test_a_script_s_next_line_is_its_next_message(many, server, line, following, pause):
    server.script.append(Say("Heard."))
    before = many.load("config.json")
    with open_screen(many, size=(80, 50)) as terminal:
        say(terminal, line, OPEN)
        terminal.send(following if pause else f"{following}\r")
        if pause:
            terminal.watch(pause)
            terminal.type("enter")
        terminal.wait_for("Heard.")
        assert "Work ›" in terminal.text and "*" in terminal.text  # The list stays to be read.
    assert many.load("config.json") == before and server.requests[-1].said[-1] == following


def test_a_script_s_next_command_and_paste_go_to_the_composer(many):
    with open_screen(many, size=(80, 50)) as terminal:
        terminal.send("/model\r/theme light\r")
        terminal.wait_for("Theme: light")
        say(terminal, "/model", OPEN)
        terminal.paste("go")
        draft_is(terminal, "go")
    assert many.load("config.json")["model"] == "m"


def test_during_a_turn_it_lists(product, server):
    go_on = held(server, Say("Done."))
    with open_screen(product, size=(80, 50)) as terminal:
        say(terminal, "go", "Begun.")
        say(terminal, "/model", "Provider")
        assert OPEN not in terminal.text
        go_on.set()


def test_only_models_that_can_be_used_are_listed(product, server):
    product.env |= {"DEEPSEEK_API_KEY": "a-key-of-its-own", "CRYSTAL_API_KEY": "a-general-key"}
    table, others = product.command("--plain", stdin="/model\n").out.split("Other providers: ")
    assert all(name in table for name in ("deepseek", "ollama", "llamacpp", "my-gemini"))
    assert "claude" not in table and others.startswith("openai, anthropic, gemini, openrouter.")
    assert not server.requests


def test_rewind_picks_a_message_and_still_asks(product, server):
    with open_screen(product, "--approval", "full", size=(80, 40)) as terminal:
        for name in ("one", "two", "three"):
            server.script += [call("bash", command=f"touch {name}"), Say(f"Made {name}.")]
            say(terminal, f"make {name}", f"Made {name}.")
            idle(terminal)
        say(terminal, "/rewind", "3 turns back")
        terminal.type("down", "enter")
        terminal.wait_for("Rewind?")
        assert len(list(product.workspace.iterdir())) == 3
        terminal.type("enter")
        draft_is(terminal, "make two")
    assert [path.name for path in product.workspace.iterdir()] == ["one"]


@pytest.mark.parametrize(
    ("keys", "said", "left"),
    [
        (["y"], "Undid turn 1", []),
        (["N"], "Nothing was changed", ["a"]),
        (["un", "enter"], "Undid turn 1", []),
    ],
    ids=["yes", "no", "a filter that holds n"],
)
def test_undo_takes_y_and_n_as_answers(product, server, keys, said, left):
    server.script += [call("bash", command="touch a"), Say("Made.")]
    with open_screen(product, "--approval", "full") as terminal:
        say(terminal, "make it", "Made.")
        idle(terminal)
        say(terminal, "/undo", "Y or N")
        terminal.type(*keys)
        terminal.wait_for(said)
    assert [path.name for path in product.workspace.iterdir()] == left
