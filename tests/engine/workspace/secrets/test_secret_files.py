import subprocess

import pytest

from crystalcode.engine.workspace.secrets import files
from tests.engine.shell.sandbox.marks import needs_sandbox
from tests.support.dialects import Say, call
from tests.support.product import ROOT

WORD = "KIWI-77"
PEM = f"-----BEGIN OPENSSH PRIVATE KEY-----\n{WORD}\n-----END OPENSSH PRIVATE KEY-----\n"
CERTIFICATE = "-----BEGIN CERTIFICATE-----\nabc\n-----END CERTIFICATE-----\n"
SECRET = {
    **dict.fromkeys(
        (".env", ".ENV", "a/b/.env.local", "prod.env", ".envrc", ".npmrc", "config/master.key"), f"K={WORD}\n"
    ),
    "tls/api.example.com.key": PEM,
    "both.pem": CERTIFICATE + PEM,
    "noted.pem": f"subject=example\n{PEM}",
    "prod.auto.tfvars": f"k={WORD}\n",
    "deploy": PEM,
    "robot.json": '{\n  "private_key": "%s"}' % PEM.replace("\n", "\\n"),  # noqa: UP031
}
ORDINARY = {
    **dict.fromkeys(
        (".env.example", ".env.sample", "example.env", ".env.dist", "env.py", "token.py"), "K=1\n"
    ),
    "id_rsa.pub": "ssh-rsa abc\n",
    "ca.pem": CERTIFICATE,
    "test_keys.py": f'KEY = """\n{PEM}"""\n',
    ".env/bin/activate": "a virtual environment\n",
}


@pytest.fixture
def repository(product):
    """Its secrets are committed, changed since, and not ignored: the worst case."""
    product.write("app.py", "K = 'from the environment'\n")
    product.write(".gitignore", "# .env is missing here\n")
    for name in (".env", "a/b/.env.local"):
        product.write(name, f"K=old-{WORD}\n")
    git = "git -c user.name=a -c user.email=a@example.test"
    subprocess.run(
        f"git init -q; git add .; {git} commit -qm one", shell=True, cwd=product.workspace, check=True
    )
    for name in (".env", "a/b/.env.local", "a/server.key"):
        product.write(name, f"K={WORD}\n")
    product.write("app.py", "K = 'changed'\n")
    (product.workspace / "link").symlink_to(".env")


@pytest.mark.parametrize("name", SECRET)
def test_a_secret_file_asks_and_no_search_shows_it(product, open_agent, name):
    product.write(name, SECRET[name])
    agent = open_agent("edit")
    assert "declined" in agent.fails("read", path=name) and name in agent.proposals[0].assessment.reason
    for tool, arguments in (("grep", {"pattern": "KIWI"}), ("search", {"query": "KIWI"})):
        assert f"[Not searched, secret: {name}]" in agent.succeeds(tool, **arguments)
    assert WORD not in str(agent.session.thread.items)
    agent.decisions = ["once", "once"]
    assert WORD in agent.succeeds("read", path=name) and WORD in agent.succeeds(
        "grep", pattern="KIWI", path=name
    )


@pytest.mark.parametrize("name", ORDINARY)
def test_examples_and_code_are_ordinary(product, open_agent, name):
    product.write(name, ORDINARY[name])
    agent = open_agent("default")
    assert agent.succeeds("read", path=name) and agent.succeeds("grep", pattern=".").startswith(f"{name}:1:")


def test_a_search_is_no_oracle(product, agent):
    product.write(".env", f"K={WORD}\n")
    assert agent.succeeds("grep", pattern="K=K") == agent.succeeds("grep", pattern="K=X")


@pytest.mark.parametrize("mode", ["default", "edit", "review", "audit"])
@pytest.mark.parametrize(
    "step",
    [
        call("read", path="link"),
        call("edit", path=".env", old_string="K=", new_string="L="),
        call("edit", path=".env", old_string="K=KIWI x", new_string="L="),
        call(
            "apply_patch", patchText="*** Begin Patch\n*** Update File: .env\n*** Move to: x\n*** End Patch"
        ),
        call("query", path="credentials.json", selector=""),
    ],
)
def test_every_mode_but_full_asks_the_operator(product, repository, open_agent, server, mode, step):
    product.write("credentials.json", f'"{WORD}"')
    agent = open_agent(mode)
    agent.turn(step, Say("Done."))
    assert len(agent.proposals) == 1 and len(server.requests) == 2 and WORD not in server.requests[1].text


def test_full_does_not_ask_and_a_grant_is_for_one_file(product, repository, open_agent):
    assert WORD in open_agent("full").succeeds("bash", command="grep -r K= .")
    agent = open_agent("default")
    agent.decisions = ["session"]
    assert WORD in agent.succeeds("read", path=".env") and WORD in agent.succeeds("read", path=".env")
    assert "declined" in agent.fails("read", path="a/server.key") and len(agent.proposals) == 2


def test_a_new_secret_file_is_written_unasked(open_agent):
    assert "Created" in open_agent("edit").succeeds("write", path=".env", contents="K=1\n")


@pytest.mark.parametrize(
    "line",
    [
        "cat .env",
        "cat link",
        "head -1 .en*",
        "cd a && tail b/.env.local",
        "rev < .env",
        "grep K .env",
        "grep -e K .env",
        "grep -f .env app.py",
        "sed -n 1p ./a/../.env",
        "diff app.py .env",
        "git show HEAD:.env",
        "git -C a show :0:a/b/.env.local",
        "git log -L1,1:.env",
        "git -c color.ui=false show HEAD:.env",
        "git blame .env",
        "git blame -C .env",
        "git diff --text",
        "cat .env | python3 -c pass",
        'cat "$PWD/.env"',
        "for f in a; do cat .env; done",
        "awk 1 .env",
    ],
)
def test_a_line_that_names_a_secret_file_asks(repository, open_agent, line):
    agent = open_agent("default")
    assert "declined" in agent.fails("bash", command=line)
    assert agent.proposals[0].assessment.secret and not agent.proposals[0].assessment.prefix


@needs_sandbox
@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("grep -rn K .", "app.py:1:K = 'changed'"),
        ("grep -r K", "[Not searched, secret: .env, a/b/.env.local, a/server.key]"),
        ("grep -r --include='*.py' -- K . && echo on", "'changed'\non"),
        ("grep -rh K . | rev", "'degnahc'"),
        ("cd a; grep -rc K .; true", "a/server.key"),
        ("rg K", "[Not searched, secret: a/server.key]"),
        ("rg --hidden K .", "app.py"),
        ("diff -rN a .git/refs | head -3", "Not searched"),
        ("git diff", "+K = 'changed'"),
        ("git --no-pager log -p", "b/.env differ"),
        ("git show HEAD", "+K = 'from"),
        ("git grep K", ".env matches"),
        ("git status -vv", "changed"),
        ("ls -l .env && wc -l .env && stat .env", ".env"),
        ("grep .env .gitignore", "is missing"),
        ("find . -name .env", "./.env"),
        ("git log --oneline -- .env", "one"),
    ],
)
def test_ordinary_reading_needs_no_card_and_shows_no_secret(repository, open_agent, line, shown):
    result = open_agent("default").succeeds("bash", command=line)
    assert shown in result and WORD not in result and WORD[::-1] not in result


@pytest.mark.parametrize(
    "options", ["-c color.ui=false", "--git-dir .git", "--work-tree .", "-c core.attributesFile=/dev/null"]
)
def test_git_s_own_options_do_not_uncover_a_secret_file(repository, open_agent, options):
    agent = open_agent("edit")
    agent.decisions = ["once"]
    result = agent.succeeds("bash", command=f"git {options} diff")
    assert "+K = 'changed'" in result and WORD not in result


@needs_sandbox
@pytest.mark.parametrize("sandbox", ["off", "workspace"])
def test_git_keeps_the_user_s_own_attributes(product, repository, open_agent, sandbox):
    (product.user / ".config/git").mkdir(parents=True)
    (product.user / ".config/git/attributes").write_text("*.py -diff")
    product.configure(sandbox=sandbox)
    result = open_agent("edit").succeeds("bash", command="git diff" + "; touch x" * (sandbox != "off"))
    assert "b/app.py differ" in result and WORD not in result


@needs_sandbox
def test_the_project_s_programs_still_load_them(product, repository, open_agent):
    product.configure(sandbox="workspace")
    product.write("run.sh", ". ./.env; echo ${#K}")
    agent = open_agent("edit")
    assert agent.succeeds("bash", command="sh run.sh") == f"exit 0\n{len(WORD)}\n"
    assert "declined" in agent.fails("bash", command="sh run.sh; cat .env")
    agent.succeeds("bash", command="git diff > saved.patch")
    assert WORD in (product.workspace / "saved.patch").read_text()


@pytest.mark.parametrize(
    ("link", "target"),
    [
        ("AGENTS.md", "work/.env"),
        (".crystal.md", "user/.bash_history"),
        (".crystal/prompts/work.md", "work/.env"),
    ],
)
def test_instructions_that_link_to_a_secret_are_not_sent(product, server, link, target):
    (path := product.user.parent / target).write_text(WORD)
    (product.workspace / link).parent.mkdir(parents=True, exist_ok=True)
    (product.workspace / link).symlink_to(path)
    assert "links to" in product.run(Say("ok")).err and WORD not in server.requests[0].text


@pytest.mark.parametrize(("mode", "is_shown"), [("default", False), ("full", True)])
def test_a_program_that_prints_one_of_its_values_shows_a_mask(product, open_agent, mode, is_shown):
    product.write(".env", "STRIPE_SECRET='sk_9f8e7d6c5b4a'\nPORT=8080\n")
    product.write("run.sh", ". ./.env; echo $STRIPE_SECRET $PORT")
    agent = open_agent(mode)
    agent.decisions = ["once"]
    said = agent.succeeds("bash", command="sh run.sh")
    assert ("sk_9f8e7d6c5b4a" in said) == is_shown and "8080" in said


def test_the_manual_has_the_whole_list():
    manual = (ROOT / "docs/secrets.md").read_text()
    assert [
        name for kind in ("-diff", "!diff") for name in files._names(kind) if f"`{name}`" not in manual
    ] == []
