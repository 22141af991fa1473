import shutil

from crystalcode.engine.config.home import Home
from crystalcode.engine.store import history
from tests.support.product import ROOT


def test_history_is_kept_by_workspace_trimmed_and_survives_damage(product):
    path = product.home / "prompt-history.jsonl"
    shutil.copy(ROOT / "fixtures/home-1/prompt-history.jsonl", path)
    with path.open("a") as file:
        file.write('[1]\n{"workspace":"/a","te')
    for number in range(history.KEPT + 5):
        history.add(Home(), "/a", f"line\n{number}")
    assert history.load(Home(), "/a") == [f"line\n{number}" for number in range(5, history.KEPT + 5)]
    assert history.load(Home(), "/src/shop") == ["run the tests"]
    assert (path.read_text().count("\n"), path.stat().st_mode & 0o777) == (history.KEPT + 1, 0o600)


def test_repeats_push_nothing_out(product, agent):
    home = agent.session.settings.home
    for text in ["first", *["again"] * history.KEPT]:
        history.add(home, "/w", text)
    assert history.load(home, "/w") == ["first", "again"]
