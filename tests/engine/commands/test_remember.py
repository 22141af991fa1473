"""`/remember`."""

import pytest

from crystalcode.engine.config.settings import Settings
from tests.support.dialects import Say, call


@pytest.mark.parametrize(
    ("old", "added"),
    [
        (b"# Rules\n", '- Say "é"  so\n'.encode()),
        (b"\xef\xbb\xbfa\r\nb", '\r\n- Say "é"  so\r\n'.encode()),
        (b"\xff\xfe" + "a\r\n".encode("utf-16-le"), '- Say "é"  so\r\n'.encode("utf-16-le")),
        (b"caf\xe9\n", '- Say "é"  so\n'.encode("latin-1")),
        (b"", '- Say "é"  so\n'.encode()),
    ],
)
def test_it_adds_once_to_the_file_that_is_read_and_keeps_its_bytes(product, agent, old, added):
    (real := product.write("docs/rules.md", old)).chmod(0o640)
    (product.workspace / "Claude.md").symlink_to("docs/rules.md")
    assert "Added to Claude.md" in agent.command('/remember Say "é"  so')
    assert "already" in agent.command('/remember - Say "é" so')
    assert real.read_bytes() == old + added and real.stat().st_mode & 0o777 == 0o640
    assert sorted(path.name for path in product.workspace.iterdir()) == ["Claude.md", "docs"]


def test_it_holds_from_the_next_request_of_a_running_turn(product, agent, server):
    def remember(request):
        assert "new file AGENTS.md" in agent.command("/remember user ids are UUIDs\nnever numbers")
        return call("list")

    agent.turn(remember, Say("Done."))
    assert ["user ids are UUIDs" in request.text for request in server.requests] == [False, True]
    assert (product.workspace / "AGENTS.md").read_text() == "- user ids are UUIDs\n  never numbers\n"


def test_the_users_side(product, agent):
    (claude := product.user / ".claude/CLAUDE.md").parent.mkdir()
    claude.write_text("Mine.\n")
    assert str(claude) in agent.command("/remember") and str(claude) in agent.command("/remember --user Tabs")
    assert claude.read_text() == "Mine.\n- Tabs\n"
    claude.unlink()
    agent.command("/remember --USER Spaces")
    assert (product.home / "instructions.md").read_text() == "- Spaces\n"
    assert not list(product.workspace.iterdir())


def test_with_rule_files_off_it_goes_where_it_is_still_read(product, open_agent):
    product.write("AGENTS.md", "Off.\n")
    agent = open_agent(overrides={Settings.project_rules: False})
    assert ".crystal/instructions.md" in agent.command("/remember Tabs")
    assert "- Tabs" in agent.session.request().system


def test_what_cannot_hold_is_refused_and_changes_nothing(product, agent):
    rules = product.workspace / "CLAUDE.md"
    for content, text, why in (
        (b"x" * 32_766, "Tabs", "32,768"),
        (b"caf\xe9", "日本", "encoding"),
        (b"\0\1", "Tabs", "not text"),
    ):
        rules.write_bytes(content)
        assert why in agent.refuses(f"/remember {text}") and rules.read_bytes() == content
    for real in (product.user / "notes.md", product.workspace / "build.sh"):
        real.write_text("Kept.\n")
        rules.unlink()
        rules.symlink_to(real)
        assert "links to" in agent.refuses("/remember Tabs") and real.read_text() == "Kept.\n"
    assert not (product.workspace / "AGENTS.md").exists()
