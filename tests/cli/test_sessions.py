"""`crystal sessions`, `--continue`, and the two pickers."""

import json
import time

import pytest

from crystalcode.base.errors import UserError
from crystalcode.cli.parse import parse
from tests.support.dialects import Say, call
from tests.support.saved import save
from tests.support.screen import held, open_screen


@pytest.fixture
def ids(product):
    """Two sessions of a person, a scripted one, and one of another folder."""
    place, now = {"folder": str(product.workspace), "branch": "fix-lexer", "date": ""}, time.time()
    paths = (
        save(
            product,
            "tidy the parser",
            "Tidied.",
            "and the kiwi?",
            "Gone \x1b]0;x\x07too.",
            at=now - 7300,
            surroundings=place,
        ),
        save(product, "write docs", "Written.", at=now - 90_000, title="Manual"),
        save(product, "nightly kiwi check", "Fine.", scripted=True),
        save(product, "far away", "A kiwi.", at=now - 99_000, workspace=product.user),
    )
    return [path.stem for path in paths]


def test_listing_and_searching(product, ids):
    def listed(*words):
        return [
            each["id"] for each in json.loads(product.command("sessions", *words, "--format", "json").out)
        ]

    text = " ".join(product.command("sessions").out.split())
    assert f"{ids[0][:8]} 2h ago tidy the parser fix-lexer m {ids[1][:8]} 1d ago Manual m" in text
    assert text.endswith("1 scripted run hidden; --scripted shows all.")
    assert listed("list", "--all", "--scripted") == [ids[2], ids[0], ids[1], ids[3]]
    assert listed("search", "KIWI") == [ids[0], ids[3]]
    assert (
        listed("search", "kiwi", "-w", ".", "--scripted", "--limit", "1")
        == listed("search", "nightly")
        == [ids[2]]
    )
    assert "  You: and the kiwi?\n" in product.command("sessions", "search", "--", "kiwi?").out


def test_showing_exporting_and_deleting(product, ids):
    short = ids[0][:8]
    assert product.command("sessions", "show", short).out.endswith(
        "[You]\nand the kiwi?\n\n[Agent]\nGone too.\n"
    )
    shown = json.loads(product.command("sessions", "show", short, "--format", "json").out)
    assert (shown["branch"], shown["messages"][1]) == ("fix-lexer", {"role": "assistant", "text": "Tidied."})
    assert json.loads(product.command("sessions", "export", short, "--format", "json").out)["id"] == ids[0]
    assert product.command("sessions", "export", short, "a.html").code == 0
    assert "<html" in (product.workspace / "a.html").read_text()
    assert "left as it is" in product.command("sessions", "export", ids[1], "a.html").err
    assert product.command("sessions", "delete", short, "0" * 32).code == 1
    assert product.command("sessions", "delete", short, ids[1]).out.startswith(
        f"Deleted {ids[0]}  tidy the parser"
    )
    assert {path.stem for path in (product.home / "sessions").iterdir()} == set(ids[2:])


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("serch x", "Did you mean search"),
        ("kiwi", "search WORDS"),
        ("show", "one id"),
        ("list x", "only flags"),
    ],
)
def test_a_wrong_form_names_the_right_one(words, advice):
    with pytest.raises(UserError, match=advice):
        parse(["sessions", *words.split()])


def test_a_run_continues_the_last_and_is_undone_by_a_short_id(product):
    first = product.run(Say("ok"), task="KIWI").session
    again = product.run(call("write", path="a", content="a"), Say("ok"), flags=["-c", "--approval", "full"])
    assert again.session == first and (product.workspace / "a").exists()
    assert product.command("undo", first[:5]).code == 0 and not (product.workspace / "a").exists()
    assert "cannot go together" in product.run(flags=["-c", "-r", first]).err


def test_the_picker_filters_and_a_title_is_given_during_a_turn(product, ids):
    with open_screen(product, "--resume", ready="", size=(90, 24)) as terminal:
        terminal.wait_for("1 scripted run hidden; Tab shows all")
        text = " ".join(terminal.text.split())
        assert "› tidy the parser 2h ago fix-lexer m" in text and "nightly" not in text
        assert "You and the kiwi?" in text and "Agent Gone too." in text
        terminal.type("tab")
        terminal.wait_for("› nightly kiwi check")
        terminal.type("WRITTEN")
        terminal.wait_for("› Manual")
        terminal.type("enter")
        terminal.wait_for("── ")
        go_on = held(product.server, Say("Ended."))
        terminal.type("more", "enter")
        terminal.wait_for("Begun.")
        terminal.type("/title Handbook", "enter")
        terminal.wait_for("Title: Handbook")
        assert "Handbook" in product.command("sessions").out
        go_on.set()
        terminal.wait_for("Ended.")
        terminal.type("/resume", "enter")
        terminal.wait_for("› tidy the parser")
        terminal.type("nightly")
        terminal.wait_for("› nightly kiwi check")  # Nothing else matches, so it is not hidden.
        terminal.type("enter")
        terminal.wait_for(f"Resumed {ids[2]}")
