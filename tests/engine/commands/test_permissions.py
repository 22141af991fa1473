"""`/permissions`: grants in words, and taking them back."""

import pytest

from tests.support.dialects import Say, call
from tests.support.product import KEY
from tests.support.screen import held, open_screen, say


@pytest.fixture
def asking(open_agent):
    return open_agent("default")


def saved(product, *pairs):
    grants = [{"workspace": str(product.workspace), "tool": t, "fingerprint": f} for t, f in pairs]
    product.save("permissions.json", {"grants": grants})
    return grants


def test_every_kind_is_put_in_words(product, asking):
    product.write(".env", "A=1\n")
    (product.user / "notes").mkdir()
    (product.user / "notes/a").write_text("a")
    assert "Nothing is granted" in asking.command("/permissions")
    saved(
        product,
        ("bash prefix sandbox=workspace+network", "pytest -q"),
        ("bash_start sandbox=read-only", "make serve"),
        ("webfetch", "https://docs.example"),
        ("apply_patch", "a\nb"),
        ("lint", "lint"),
    )
    asking.decisions += ["session", "session", "session prefix"]
    asking.succeeds("bash", command="touch a")
    asking.succeeds("read", path=".env")
    asking.succeeds("read", path=str(product.user / "notes/a"))
    assert asking.command("/permissions").split("\n")[1:-1] == [
        "1 Run exactly: touch a this session",
        "2 Use read on the secret file .env this session",
        "3 Run commands that start with: pytest -q always, in the workspace sandbox with network",
        "4 Run exactly: make serve (with bash_start) always, in the read-only sandbox",
        "5 Fetch from https://docs.example always",
        "6 Use apply_patch on a, b always",
        "7 Use lint with any arguments always",
        f"8 Read in the folder {product.user}/notes this session",
    ]
    assert asking.command("/permissions revoke all") == "Revoked 8 grants"
    asking.fails("bash", command="touch a")
    asking.fails("read", path=".env")
    asking.fails("read", path=str(product.user / "notes/a"))
    assert product.load("permissions.json") == {"grants": []}


def test_a_number_means_what_the_list_said(product, asking):
    grants = saved(product, ("bash", "touch a"), ("bash", "touch b"), ("bash", "touch c"))
    asking.command("/permissions")
    asking.decisions.append("session")
    asking.succeeds("bash", command="touch d")
    assert "touch a" in asking.command("/permissions revoke 1")
    assert "touch b" in asking.command("/permissions revoke 2")
    for bad in ("1", "3 9", "x", "all 3"):
        assert "nothing was revoked" in asking.refuses(f"/permissions revoke {bad}")
    assert "revoke <number>" in asking.refuses("/permissions drop 3")
    assert product.load("permissions.json")["grants"] == grants[2:]


def test_the_rest_of_the_file_stays(product, asking):
    (own,) = saved(product, ("bash", "touch a"))
    others = [{**own, "workspace": "/src/other", "by": ["x"]}, {**own, "fingerprint": [1]}]
    product.save("permissions.json", {"later": {"a": 1}, "grants": [others[0], own, others[1]]})
    asking.command("/permissions revoke all")
    assert product.load("permissions.json") == {"later": {"a": 1}, "grants": others}


def test_a_broken_file_is_left_and_the_session_s_grants_still_go(product, asking):
    asking.decisions.append("session")
    asking.succeeds("bash", command="touch a")
    product.save("permissions.json", "{broken")
    assert "touch a" in asking.command("/permissions revoke all") and "permissions.json" in asking.notes
    assert (product.home / "permissions.json").read_text() == "{broken"


def test_a_grant_s_text_is_spelled_out_and_masked(product, asking):
    saved(product, ("bash", f"echo \x1b[2J\u202e{KEY}\nrm x"), ("a\x1b]0;t\x07 sandbox=\x1b[1m", "\0"))
    said = asking.command("/permissions")
    assert said.replace("\n", "").isprintable() and KEY not in said
    assert r"echo \x1b[2J\u202e[masked:" in said and r"\nrm x" in said


def test_revoking_in_mid_turn_holds_for_the_next_call(product, server):
    saved(product, ("bash", "touch a"))
    go_on = held(server, call("bash", command="touch a"), Say("Done."))
    with open_screen(product) as terminal:
        say(terminal, "go", "Begun.")
        say(terminal, "/permissions", "Run exactly: touch a")
        say(terminal, "/permissions revoke 1", "Revoked a grant")
        go_on.set()
        terminal.wait_for("Y Once")
    assert not (product.workspace / "a").exists()


def test_the_picker_revokes_only_what_was_moved_to(product):
    grants = saved(product, ("bash", "touch a"), ("bash", "touch b"))
    with open_screen(product) as terminal:
        say(terminal, "/permissions revoke", "Revoke which grant?")
        terminal.type("enter")
        terminal.wait_until(lambda: "Revoke which" not in terminal.text)
        say(terminal, "/permissions revoke", "Revoke which grant?")
        terminal.type("down", "down", "enter")
        terminal.wait_for("Revoked a grant: Run exactly: touch b")
    assert product.load("permissions.json")["grants"] == grants[:1]
