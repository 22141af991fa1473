import io
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crystalcode.engine.shell.output import Output
from crystalcode.engine.workspace.secrets.masking import Masker, in_environment, mask_in
from tests.support.dialects import Say, call
from tests.support.product import KEY, wait_until

TOKEN = "ghp_Zq81xTr5LmN02bVc7Hs4"


@pytest.fixture
def agent(open_agent, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    return open_agent()


@pytest.mark.parametrize(
    ("name", "value", "is_masked"),
    [
        *(
            (name, TOKEN, True)
            for name in ("NPM_TOKEN", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD", "db_pass", "MYSQL_PWD")
        ),
        *(
            (name, TOKEN, False)
            for name in ("KEYBOARD", "GIT_AUTHOR_NAME", "TOKEN_FILE", "PUBLIC_KEY", "OLDPWD")
        ),
        *(
            ("DB_PASSWORD", value, False)
            for value in ("true", "postgres", "Development", "x1", "86400000", "/usr/bin")
        ),
        *((name, TOKEN, True) for name in ("API_TOKENS", "OPENAIAPIKEY", "TOKEN2", "DB_PW")),
        ("CACHE_KEY", "user-profile", False),
        ("PARTITION_KEY", "customer_id", False),
        ("DB_PASSWORD", "sunshinegirl", True),
        ("DB_PASSWORD", "hunter2!", True),
        ("DB_PASSWORD", "correcthorsebattery", True),
    ],
)
def test_which_variables_are_secret(name, value, is_masked):
    masker = Masker(list(in_environment({name: value})))
    assert (value not in masker.masked(f"a {value} b")) == is_masked


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        ("origin https://me:swordfish@example.test/r.git (push)", "swordfish"),
        ("redis://:p4ss@cache:6379", "p4ss"),
        ("'mysql://app:a@b#1@[::1]/db'", "a@b#1"),
        (f"https://{TOKEN}@example.test/r.git", TOKEN),
        ("postgres://app:a/b(c)9@db/x", "a/b(c)9"),
        ("jdbc:mysql://db/x?user=app&password=Sw0rdf1sh", "Sw0rdf1sh"),
        ("docker://registry.test:5000/app@sha256:0123abcd", None),
        ("postgres://postgres:postgres@db/x", None),
        ("postgres://user:password@db ssh://git@example.test", None),
        ('f"https://{user}:{password}@{host}" "https://u:${PW}@h" "https://%s:%s@h" https://u:$PW@h', None),
        ("http://localhost:8080?to=a@example.test http://h:1/@a", None),
        ("api_key = 'sk-0123456789abcdefghij'", None),
    ],
)
def test_addresses(text, hidden):
    masked = Masker([]).masked(text)
    assert masked == (text.replace(hidden, mask_in(masked)) if hidden else text)


def test_neither_the_model_nor_the_log_gets_a_known_secret(product, server):
    product.env |= {"GITHUB_TOKEN": TOKEN, "DATABASE_URL": "postgres://a:Tr0ub4dor-3@db/x"}
    product.env["SIGNING_KEY"] = "first-line-0123456789\nsecond-line-0123456789"
    product.save("credentials.json", {"unused": {"apiKey": "sk-unused-0123"}})
    product.write("notes", f"{KEY} sk-unused-0123 Tr0ub4dor-3\n{product.env['SIGNING_KEY']}\nedit me\n")
    steps = [
        call("bash", command="env; echo ${#GITHUB_TOKEN}; exit 1"),
        call("read", path="notes"),
        call("edit", path="notes", old_string="edit me", new_string="edited"),
    ]
    outcome = product.run(*steps, Say("ok"), flags=["--approval", "full"])
    log = (product.home / f"sessions/{outcome.session}.jsonl").read_text()
    for secret in (TOKEN, KEY, "sk-unused-0123", "Tr0ub4dor-3", "second-line"):
        assert secret not in server.requests[-1].text + log + outcome.out
    assert f"\n{len(TOKEN)}\n" in server.requests[1].results[0]


def test_nor_from_a_command_that_the_user_ran(product, server):
    product.env["GITHUB_TOKEN"] = TOKEN
    server.script.append(Say("ok"))
    product.command("--plain", stdin="!echo $GITHUB_TOKEN\nwhat now\n")
    assert "[masked:GITHUB_TOKEN:" in server.requests[0].text and TOKEN not in server.requests[0].text


@given(st.integers(0, 80), st.integers(0, 80), st.sampled_from([0, 20_000]), st.integers(1, 9000))
def test_a_cut_leaves_no_part_of_one(before, after, between, chunk):
    capture = Output(SimpleNamespace(create=lambda: ("f", io.BytesIO())), lambda text: Masker([("T", TOKEN)]))
    data = ("." * before + TOKEN + "." * between + TOKEN + "." * after).encode()
    for at in range(0, len(data), chunk):
        capture.add(data[at : at + chunk])
    shown = capture.text(420)
    assert not any(TOKEN[at : at + 4] in shown for at in range(len(TOKEN) - 3))


def test_nor_does_a_page_of_a_log_or_a_clipped_line(product, agent):
    task = agent.succeeds("bash_start", command="echo is $GITHUB_TOKEN").split()[-1]
    wait_until(lambda: "exited" in agent.succeeds("bash_status", taskId=task))
    product.write("long", "." * 485 + TOKEN + "." * 900)
    assert "[masked" in agent.succeeds("bash_logs", taskId=task, offset=8, limit=10)
    assert "[masked" in agent.succeeds("grep", pattern=r"^\.")
    assert "Zq81" not in str(agent.session.thread.items)


@pytest.mark.parametrize("tool", ["edit", "write", "apply_patch"])
def test_a_file_keeps_its_secrets_when_their_masks_are_quoted(product, agent, tool):
    before = f"a = https://me:s3cr3t-1@one {TOKEN}\nb = https://me:s3cr3t-2@two\n"
    path = product.write("config", before)
    first, second = (row.partition("|")[2] for row in agent.succeeds("read", path="config").split("\n"))
    moved = first.replace("@one", "@new")
    arguments = {
        "edit": {"path": "config", "old_string": first, "new_string": moved},
        "write": {"path": "config", "contents": f"{moved}\n{second}\n"},
        "apply_patch": {
            "patchText": f"*** Begin Patch\n*** Update File: config\n-{first}\n+{moved}\n*** End Patch"
        },
    }
    assert "s3cr3t" not in agent.succeeds(tool, **arguments[tool])
    assert path.read_text() == before.replace("@one", "@new")


def test_a_mask_is_never_saved(product, agent):
    mask = agent.succeeds("bash", command="echo $GITHUB_TOKEN").split()[-1]
    assert "is a mask" in agent.fails("write", path="new", contents=mask)
    assert "is a mask" in agent.fails("bash", command=f"echo '{mask}' > new")
    assert not (product.workspace / "new").exists()
    product.write("manual", f"A mask looks like {mask}.\n")
    agent.succeeds("edit", path="manual", old_string="looks", new_string="reads")
