import shutil

from crystalcode.engine.config.home import Home
from crystalcode.engine.store import prompt_history
from tests.support.product import ROOT


def test_history_is_kept_by_workspace_trimmed_and_survives_damage(product):
    path = product.home / "prompt-history.jsonl"
    shutil.copy(ROOT / "fixtures/home-1/prompt-history.jsonl", path)
    with path.open("a") as file:
        file.write('[1]\n{"workspace":"/a","te')
    for number in range(prompt_history.KEPT + 5):
        prompt_history.add(Home(), "/a", f"line\n{number}")
    assert prompt_history.load(Home(), "/a") == [
        f"line\n{number}" for number in range(5, prompt_history.KEPT + 5)
    ]
    assert prompt_history.load(Home(), "/src/shop") == ["run the tests"]
    assert (path.read_text().count("\n"), path.stat().st_mode & 0o777) == (prompt_history.KEPT + 1, 0o600)


def test_repeats_push_nothing_out(product, agent):
    home = agent.session.settings.home
    for text in ["first", *["again"] * prompt_history.KEPT]:
        prompt_history.add(home, "/w", text)
    assert prompt_history.load(home, "/w") == ["first", "again"]


def test_the_nuls_that_a_power_cut_leaves_cost_only_their_own_line(product):
    product.write(product.home / "prompt-history.jsonl", b'\xef\xbb\xbf{"workspace":"/w","text":"a"}\r\n\0\0')
    prompt_history.add(Home(), "/w", "b")
    assert prompt_history.load(Home(), "/w") == ["a", "b"]
