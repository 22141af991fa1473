"""Listing, searching and deleting saved sessions."""

import json
import os
import shutil

import pytest

from crystalcode.base import repository as repositories
from crystalcode.base.errors import UserError
from crystalcode.conversation import Image, Message, ToolCall, ToolResult
from crystalcode.engine.agent.opening import LATEST
from crystalcode.engine.agent.services import Terms
from crystalcode.engine.config.home import Home
from crystalcode.engine.store import facts, index, listing, own_commands, reminders, removal, search
from tests.support.dialects import Say, call
from tests.support.product import PNG, ROOT
from tests.support.saved import git, repository, save

ORIGINAL = "7be0c1d2a3f44b5c9d6e7f8091a2b3c4"
SCRIPT = Terms(unattended=True)


def titles(workspace=None):
    return [each.title for each in listing.sessions(Home(), workspace and str(workspace))]


def found(*words):
    matches = search.search(Home(), listing.sessions(Home()), words, pytest.fail)
    return [(match.role, match.snippet(words)) for _, match in matches]


def move_to(product, folder):
    product.workspace = folder
    product.save("trusted.json", {"directories": [str(each) for each in folder.parent.iterdir()]})


def talk(open_agent, text, **launch):
    """One turn in a session that is then closed."""
    agent = open_agent(**launch)
    agent.turn(Say("ok"), text=text)
    agent.session.thread.log.close()
    return agent.session.thread.log.id


def test_a_title_holds_from_before_the_first_message_until_it_is_cleared(agent):
    assert "no title" in agent.command("/title")
    assert agent.command('/title  The \x1b[31m"parser\'s"\n job') == 'Title: The "parser\'s" job'
    assert titles() == []
    agent.turn(Say("ok"), text="first words")
    assert titles() == ['The "parser\'s" job']
    agent.session.thread.replace([Message("summary", "short")])
    agent.command("/title second")
    assert titles() == ["second"]
    agent.command("/title --clear")
    assert titles() == ["first words"]


def test_the_last_exchange_is_what_was_said_last(product, agent):
    repository(product.workspace)
    agent.turn(Say("one"), text="first")
    agent.turn(Say("two"), text="second")
    thread = agent.session.thread
    thread.record(
        [ToolCall("c", "read", "{}"), ToolResult("c", "x" * 600_000, True), reminders.message("Note")]
    )
    thread.record([Message("user", "taken back")])
    thread.retract()
    thread.replace([Message("user", "kept")], Message("summary", "short"))
    (saved,) = listing.sessions(Home())
    assert (saved.title, saved.branch, saved.model, saved.asked, saved.answered) == (
        "first",
        "main",
        "m",
        "second",
        "two",
    )


def test_a_session_is_scripted_until_a_person_takes_part(open_agent):
    session = talk(open_agent, "nightly", terms=SCRIPT)
    open_agent(resume=session).session.thread.log.close()  # Looking changes nothing.
    talk(open_agent, "again", terms=SCRIPT, resume=session)
    assert listing.sessions(Home())[0].scripted
    talk(open_agent, "mine now", resume=session)
    talk(open_agent, "again", terms=SCRIPT, resume=session)
    assert not listing.sessions(Home())[0].scripted


def test_earlier_formats_are_listed_and_found(product, open_agent):
    original = json.loads((ROOT / "fixtures/original-session.json").read_text())
    product.save(f"sessions/{ORIGINAL}.json", original | {"Topic": "Shop talk"})
    shutil.copy(ROOT / "fixtures/session-1.jsonl", old := product.home / f"sessions/{'a' * 32}.jsonl")
    first_words = json.loads(old.read_text().partition("\n")[0])["title"]
    assert sorted(titles()) == sorted(["Shop talk", first_words])
    assert ("user", first_words) in found(first_words.upper()) and ("user", "hello") in found("HELLO")
    assert open_agent(resume="7be0").command("/title") == "Title: Shop talk"
    assert "Shop talk" in titles()


@pytest.mark.parametrize("flags", [(), ("--template=",)])
def test_sessions_follow_their_repository(product, open_agent, flags):
    first, top = product.workspace, product.workspace.parent
    repository(first, *flags)
    git(first, "worktree", "add", str(top / "tree"))
    save(product, "of the last release", workspace=top / "tree", at=1)
    save(product, "elsewhere", workspace=top)
    at_home = talk(open_agent, "at home")
    move_to(product, top / "tree")
    in_tree = talk(open_agent, "in the tree")
    assert titles(first) == titles(top / "tree") == ["in the tree", "at home", "of the last release"]
    assert listing.latest(Home(), str(first), True, print).id == at_home
    git(first, "worktree", "remove", str(top / "tree"))
    move_to(product, first.rename(top / "renamed"))
    repository(first, *flags)
    assert titles(product.workspace) == ["in the tree", "at home"]
    assert "in the tree" not in titles(first)
    for session in (at_home, in_tree):
        assert opened_in(product, session) == str(product.workspace)


def opened_in(product, session):
    product.run(Say("ok"), flags=["--resume", session[:6]])
    return listing.summary_of(Home(), session).workspace


def test_a_new_repository_in_the_same_inode_is_another(product):
    repository(product.workspace)
    before = repositories.identity(str(product.workspace))
    for path in (product.workspace / ".git").iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    repository(product.workspace)
    assert "" != before != repositories.identity(str(product.workspace))


def test_reading_a_repository_leaves_no_descriptor_open(product):
    repository(product.workspace)
    before = len(os.listdir("/dev/fd"))
    for _ in range(50):
        repositories.identity(str(product.workspace))
    assert len(os.listdir("/dev/fd")) < before + 10


def test_continue_prefers_a_persons_own_session_only_for_a_person(product, open_agent):
    with pytest.raises(UserError, match="no saved session for"):
        open_agent(resume=LATEST)
    run = save(product, "run", at=20, scripted=True).stem
    assert listing.latest(Home(), str(product.workspace), True, print).id == run
    own = save(product, "own", at=10).stem
    save(product, "elsewhere", workspace=product.user)
    assert open_agent(resume=LATEST).session.thread.log.id == own
    assert open_agent(resume=LATEST, terms=SCRIPT).session.thread.log.id == run


def test_an_id_may_be_cut_short(product, agent):
    save(product, "apples", session_id="ab1" + "0" * 29)
    save(product, "pears", session_id="ab2" + "0" * 29)
    refusal = agent.refuses("/resume AB")
    assert all(part in refusal for part in ("ab1" + "0" * 29, "apples", "pears"))
    assert "no session whose id starts with ac" in agent.refuses("/fork ac")
    assert "Forked" in agent.command("/fork ab2") and agent.session.thread.items[0].text == "pears"
    assert agent.command("/resume ab1") == f"Resumed ab1{'0' * 29}"


def test_the_index_spares_reading_and_is_never_believed_over_the_files(product, monkeypatch):
    paths = [save(product, f"task {n}", at=n + 1) for n in range(20)]
    expected, cache = titles(), product.home / "session-index"
    whole, read, real = cache.read_bytes(), [], facts.read
    monkeypatch.setattr(facts, "read", lambda path: read.append(path) or real(path))
    assert titles() == expected and not read and cache.stat().st_mode & 0o777 == 0o600
    for damaged in (
        b"",
        whole[:-9],
        whole.replace(b"task 7", b"tusk 7"),
        whole.replace(b"index 1", b"index 2"),
    ):
        cache.write_bytes(damaged)
        assert titles() == expected and len(index.load(Home())) == 20
    with paths[0].open("a") as file:
        file.write('{"type":"state","title":"changed"}\n')
    os.utime(paths[0], (1, 1))
    paths[19].unlink()
    shutil.copy(paths[5], paths[5].with_stem("f" * 32))
    assert titles() == ["task 5", *expected[1:-1], "changed"]
    assert b"task 19" not in cache.read_bytes()


def test_the_frozen_index_is_read(product):
    shutil.copy(ROOT / "fixtures/session-index-1", product.home / "session-index")
    product.save(name := f"sessions/{'a' * 32}.jsonl", "0123456789")
    os.utime(product.home / name, (1000, 1000))
    (saved,) = listing.sessions(Home())
    assert (saved.title, saved.branch, saved.scripted, saved.answered) == ("Café", "main", True, "Done.")


@pytest.mark.parametrize("is_escaped", [False, True])
@pytest.mark.parametrize(
    ("said", "typed"),
    [
        ("Mind the Quokka", "QUOKKA mind"),
        ("Это Квокка", "кВОККА"),
        ("die Straße", "STRASSE"),
        ("un cafe\u0301", "CAFÉ"),
        ("解析器の修正", "解析"),
        ('open "C:\\new\\file.py"', '"c:\\new\\file.py"'),
        ("a.*b 🦘", "a.*b 🦘"),
    ],
)
def test_search_finds_text_however_it_is_written(product, said, typed, is_escaped):
    path = save(product, "hello", said)
    save(product, "hello", "a b — C new file py")
    if is_escaped:
        lines = (
            json.dumps(json.loads(line), separators=(",", ":")) for line in path.read_text().splitlines()
        )
        path.write_text("\r\n".join(lines))
    assert [role for role, _ in found(typed)] == ["assistant"]


def test_search_looks_only_in_what_was_said(product, agent):
    thread, result = agent.session.thread, ToolResult("c", "wombat " + "x" * 1_500_000, True)
    agent.turn(Say("word " * 99 + "ß" * 60 + " the emu \x1b[2Jruns " + "word " * 99), text="about a kiwi")
    thread.record([ToolCall("c", "read", '{"path":"wombat"}'), result, reminders.message("wombat")])
    thread.record([own_commands.message_of("make dingo", result), Message("user", "wombat")])
    thread.retract()
    thread.replace([Message("summary", "birds")], Message("summary", "birds"))
    agent.command("/title Zoo")
    assert found("wombat") == found("role") == found("kiwi", "wombat") == []
    assert found("dingo") == [("user", "!make dingo")] and found("zoo") == [("title", "Zoo")]
    assert found("emu", "zoo", "kiwi") == [("user", "about a kiwi")]
    ((_, snippet),) = found("emu")
    assert "the emu runs" in snippet and snippet[:3] == snippet[-3:] == "..." and len(snippet) < 150


def test_deleting_takes_what_is_a_sessions_alone(product, agent):
    def files():
        kinds = ("sessions", "media", "outputs", "undo")
        return {
            str(path.relative_to(product.home)) for kind in kinds for path in product.home.glob(f"{kind}/*")
        }

    session, thread = agent.session, agent.session.thread
    long_result = session.outputs.shortened("line\n" * 9000, 1000)
    agent.turn(
        call("write", path="a", content="a"), Say(long_result), text=thread.attach(Image("image/png", PNG))
    )
    source = thread.log.id
    product.save(f"sessions/{source}.children/{'c' * 32}.jsonl", "{}")
    product.save(f"sessions/{source}.workspace", "/moved")
    with pytest.raises(UserError, match="is open"):
        removal.delete(Home(), [source])
    agent.command("/fork")
    fork = thread.log.id
    with pytest.raises(UserError, match="nothing was deleted"):
        removal.delete(Home(), [source, fork])
    assert len(titles()) == 2 and any(name.endswith(f"{source}.sqlite") for name in files())
    removal.delete(Home(), [source])
    assert [name for name in files() if source in name] == [f"outputs/{source}"]
    assert thread.image(1).data == PNG and f"sessions/{fork}.children" in files()
    agent.command("/clear")
    removal.delete(Home(), [fork])
    assert [name for name in files() if not name.startswith("undo/") or fork in name] == []
