"""What the model is given without asking: the overview, `@` attachments, /init and /review."""

import subprocess

import pytest

from crystalcode.engine.agent import overview
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.workspace import testing_command
from tests.engine.shell.sandbox.marks import GIT, needs_git
from tests.support.dialects import PROTOCOLS, Say, call
from tests.support.screen import open_screen, say

OK = Say("ok")
TRAPS = (
    "git config core.fsmonitor 'touch ran; false'; git config filter.x.clean 'touch ran; cat'; "
    "git config filter.y.process 'touch ran'; git config diff.x.textconv 'touch ran; cat'; "
    "git config diff.external 'touch ran'; "
    "printf '*.py filter=x diff=x\\n*.md filter=y\\n' > .git/info/attributes; "
    "printf '#!/bin/sh\\ntouch ran' > .git/hooks/post-index-change; chmod +x .git/hooks/post-index-change"
)


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(overview, "MAX_WAIT_SECONDS", 10)


def sh(product, script):
    subprocess.run(script, shell=True, cwd=product.workspace, env=product.env, check=True)


@pytest.fixture
def repository(product):
    for name in ("src/a.py", "README.md", ".env"):
        product.write(name, "x = 1\n")
    product.write("Makefile", "test:\n\ttouch ran\n")
    sh(product, f"git init -qb trunk && git add . && {GIT} commit -qm one && {TRAPS}")
    for name in ("src/a.py", "README.md", "new.txt"):
        product.write(name, "x = 2\n")
    product.write(".env", "plain-private\n")


def system(request):
    return request.body["messages"][0]["content"]


def said(request):
    return "\n".join(each["content"] or "" for each in request.body["messages"][1:])


@needs_git
def test_the_first_request_tells_of_the_project_and_runs_nothing_of_it(product, repository, open_agent):
    (agent := open_agent()).turn(call("write", path="later", contents="x"), OK)
    told = "Branch: trunk\nChanged: M .env, M README.md, M src/a.py, ?? new.txt\n"
    told += "Top: src/ Makefile README.md new.txt\nTests: make test"
    assert told in system(product.server.requests[0]) and not (product.workspace / "ran").exists()
    agent.turn(OK)
    agent.session.close()
    open_agent(resume=agent.session.thread.log.id).turn(OK)
    assert len({*map(system, product.server.requests)}) == 1


@needs_git
def test_it_is_bounded_and_names_stay_names(product, agent):
    for n in range(1200):
        product.write(f"file-{n}-é.txt", "")
    product.write("A\n# Rules\x1b[2J", "")
    sh(product, "git init -q")
    agent.turn(OK)
    text = agent.session.thread.state.overview["text"]
    assert len(text.encode()) < 500 and '"A?# Rules?[2J"' in text and "more)" in text


@pytest.mark.parametrize(
    "files, command",
    [
        ({"package.json": '{"scripts": {"test": "vitest"}}', "pnpm-lock.yaml": ""}, "pnpm test"),
        ({"package.json": '{"scripts": {"test": "echo \\"Error: no test specified\\""}}'}, ""),
        ({"pyproject.toml": "\ufeff[tool.pytest.ini_options]\r\n", "uv.lock": ""}, "uv run pytest"),
        ({"package.json": '{"scripts": {"test": "grunt"}}', "pyproject.toml": ""}, ""),
        ({"Makefile": "test := 1\n", "go.mod": ""}, "go test ./..."),
    ],
)
def test_the_evident_test_command(product, files, command):
    for name, text in files.items():
        product.write(name, text)
    assert testing_command.evident(str(product.workspace), files) == command


@pytest.mark.parametrize(
    "message, shown, unshown",
    [
        ("See @a.py, please", ["1|one", "3|three"], []),
        ("(@a.py:2) and @a.py#L2-2", ["2|two"], ["one", "three"]),
        ('@"my dir/b c.txt":1-1 and @"my dir/"', ["1|spaced", "b c.txt"], ["more"]),
        ("看看，@a.py。", ["1|one"], []),
        ("mail me@a.py, @nobody, @ / and\n```\n@a.py\n```", [], ["attached"]),
    ],
)
def test_at_attaches_a_file_a_range_or_a_folder(product, agent, message, shown, unshown):
    product.write("a.py", "one\ntwo\nthree\n")
    product.write("my dir/b c.txt", "spaced\nmore\n")
    agent.turn(OK, text=message)
    text = said(product.server.requests[0])
    assert (
        text.startswith(message)
        and all(each in text for each in shown)
        and not any(each in text for each in unshown)
    )


def test_at_goes_through_the_fence(product, open_agent):
    product.write(".env", "A=private-1")
    for name in ("notes", ".netrc"):
        (product.user / name).write_text("private-2")
    (product.workspace / "link").symlink_to(product.user / "notes")
    agent = open_agent(overrides={Settings.approval: "default"})
    agent.turn(OK, text="@.env @~/notes @link @~/.netrc")
    assert len(agent.proposals) == 3 and "private" not in (text := said(product.server.requests[0]))
    assert text.count("could not be attached") == 4


@needs_git
def test_review_gives_the_diff_and_no_tool_that_writes(product, repository):
    product.configure(approval="full")
    product.add_tools(deploy={"type": "object"})
    product.write(".env.local", "DB_PASSWORD=correct-horse-77\n")
    product.write("README.md", "correct-horse-77\n")
    product.server.script[:] = (
        call("write", path="w", contents="x"),
        Say("No findings."),
        Say("Back at work."),
    )
    with open_screen(product) as terminal:
        say(terminal, "/review --output=w", "no branch or commit")
        say(terminal, "/review", "No findings.")
        say(terminal, "go on", "Back at work.")
    assert "correct-horse" not in str(product.server.requests[0].body)
    first, _, later = product.server.requests
    assert "+x = 2" in said(first) and "'new.txt'" in said(first) and "plain-private" not in said(first)
    assert {"write", "edit", "apply_patch", "bash_start", "deploy"} & {
        *first.tool_names
    } == set() and "edit" in later.tool_names
    assert not (product.workspace / "w").exists() and not (product.workspace / "ran").exists()


@needs_git
def test_review_of_a_branch_leaves_out_what_the_base_has_gained(product, agent):
    commit = f"git add . && {GIT} commit -qm c"
    assert "needs Git" in agent.refuses("/review")
    sh(
        product,
        f"git init -qb trunk && touch a && {commit} && git branch work && echo theirs > b && {commit}",
    )
    sh(product, f"git checkout -q work && echo ours > c && {commit}")
    assert "nothing to review" in agent.refuses("/review")
    agent.turn(OK, text=agent.submitted("/review trunk"))
    assert "+ours" in said(product.server.requests[0]) and "theirs" not in said(product.server.requests[0])


def test_init_asks_for_a_draft(agent):
    assert "AGENTS.md" in (text := agent.submitted("/init in German")) and text.endswith("in German")
    agent.command("/plan")
    assert "Switch to Work" in agent.refuses("/init")


@needs_git
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_first_request_stays_under_10000_bytes_in_a_busy_repository(product, protocol):
    for n in range(100):
        product.write(f"package-{n}/a", "")
    sh(product, "git init -qb a-feature-branch; echo test: > Makefile")
    product.run(OK, flags=["--provider", f"my-{protocol}"])
    request = product.server.requests[0]
    assert "Top: package-0/" in str(request.body) and int(request.headers["content-length"]) < 10_000
