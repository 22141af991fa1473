"""The parser against real bash, and the judgement of what only reads."""

import glob
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crystalcode.engine.config.home import Home
from crystalcode.engine.shell import line, prefixes
from crystalcode.engine.shell.operands import Operands
from crystalcode.engine.workspace.fence import Fence

BITS = [
    *"ab1 \t\n'\"\\$`;&|<>(){},.~#=*?![]-:é",
    " p ",
    "; p ",
    " && p ",
    " | p ",
    " 2>&1",
    " \\\n",
    "''",
    '"$"',
]
lines = st.lists(st.sampled_from([*BITS, *"ab  " * 4]), max_size=9).map(lambda bits: "p " + "".join(bits))
# With no PATH and no globbing, `p` and every unknown command report their words and do nothing else.
REPORTER = r"""PATH=/nowhere; set -f
p() { local IFS=$'\1'; printf '%s\2' "${name-p}$IFS$*$IFS$#" >&9; }
command_not_found_handle() { name=$1; shift; p "$@"; }
exec 9>&1 > /dev/null
while IFS= read -rd '' -u8 text
do (eval "$text" || printf 'failed\2' >&9; wait); printf '\0' >&9; done 8<&0 <&-
"""


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_what_is_parsed_is_what_bash_runs(tmp_path):
    parsed = {}

    @settings(max_examples=1200)
    @given(lines)
    def collect(text):
        parts = line.parse(text)
        # Reporters always succeed and have nothing to read, and built-ins do not report.
        if parts and "||" not in text and all(is_reported(part) for part in parts):
            parsed[text] = parts

    def is_reported(part):
        return not part.inputs and part.texts[0].strip(".:") and all(n.strip(".") for n in part.outputs)

    collect()
    feed = "".join(f"{text}\0" for text in parsed)
    done = subprocess.run(["bash", "-c", REPORTER], input=feed, cwd=tmp_path, capture_output=True, text=True)
    assert len(parsed) > 200
    for (text, parts), report in zip(parsed.items(), done.stdout.split("\0")[:-1], strict=True):
        expected = ["\1".join([p.texts[0], "\1".join(p.texts[1:]), str(len(p.words) - 1)]) for p in parts]
        assert sorted(report.split("\2")[:-1]) == sorted(expected), text
    written = {name for parts in parsed.values() for part in parts for name in part.outputs}
    assert {path.name for path in tmp_path.iterdir()} == written


@given(st.text("".join(BITS) + "\0\r\u2028", max_size=30))
def test_any_text_is_parsed_or_refused(text):
    assert line.parse(text) is None or all(part.words for part in line.parse(text))
    assert line.parse(f"ls $({text})") is None


def test_a_backslash_hides_no_command():
    assert [line.parse(text) for text in ("ls; rm x \\", "ls \\ \\\nx")] == [None, None]
    assert line.parse("ls \\\n  -l")[0].texts == ["ls", "-l"]


def test_only_unquoted_wildcards_match():
    words = line.parse("ls '*'.py a* '*'*")[0].words
    assert [word.pattern for word in words] == ["", "", "a*", glob.escape("*") + "*"]


@pytest.fixture
def fence(tmp_path):
    for name in ("work/src/a.py", "work/README", "work/keys/.ssh/id", "work/odd/-o", "outside/f"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "work/src/out.txt").symlink_to(tmp_path / "outside/f")
    return Fence(str(tmp_path.resolve() / "work"), Home(str(tmp_path / "home")), [])


READING = r"""ls
cd src && git status 2>&1 | head
cd src; cat ../README
grep -rn "/api/users" src --include=*.py | sort | uniq -c
grep -c 'sudo$' README 2>/dev/null || echo none
find . -name '*.py' -not -path './.git/*'
sed -n '1,20p' README
wc -l src/*.py < README
git -C src log --oneline HEAD~3..HEAD
git branch -a; git tag --list 'v*'; git stash list; git show HEAD@{1}
cut -d/ -f2 README | sort -t/ -k2 | cut -d / -f1
grep -c "//" README; grep -n "end$" README; rg -e '/etc/' -g '*.py' src
ls src # what is there; rm x
test -f README && [ -d src ] && which sh && command -v git
date +%Y; date -u -d yesterday"""
NOT_READING = r"""ls && rm x
ls & rm x
ls $(rm x)
ls `rm x`
ls "$(rm x)"
ls > x
ls >& x
ls &> x
ls <(rm x)
ls <<< x
ls 'open
ls &&
(ls)
ls {a,/etc}
ls $HOME
ls ~
A=1 ls
./ls
env rm x
find . -delete
find . -exec rm {} +
find . -fprint x
sort -o x y
sort -ro x y
sort --out=x y
uniq README x
uniq src/*.py
sed -i p README
sed -n 'w x' README
sed -n 1p -i README
rg --pre sh x
tail -f README
printf -v PATH x
git -c core.pager=x log
git branch new
git branch -D old
git tag v1
git stash
git diff --output=x
git grep -Ovi x
git -C ../outside status
git commit
cat /etc/passwd
cat ../outside/f
cat < ../outside/f
cat < /dev/tcp/127.0.0.1/1
grep -f../outside/f README
grep --file=/etc/passwd README
cat src/out.txt
cat src/*
cd src && cat out.txt
cd .. && ls
cd
ls ../*
echo /*
cat keys/.ssh/id
cat keys/.s*/id
cd odd && sort *
date 010203042020
date -s tomorrow
command rm x
test -v 'a[$(rm x)]'
grep "$HOME" README
grep -e x /etc/passwd
cut -d/ /etc/passwd
ls a#b; rm x"""


def only_reads(fence, text):
    parts = line.parse(text)
    return bool(parts) and all(map(Operands(fence, parts).only_reads, parts))


def test_which_lines_only_read(fence):
    assert [text for text in READING.split("\n") if not only_reads(fence, text)] == []
    assert [text for text in (*NOT_READING.split("\n"), "ls\nrm x") if only_reads(fence, text)] == []


OFFERS = {
    "pytest -q": "pytest -q",
    "pytest -q tests/a.py": "pytest -q",
    "cd src && pytest -q -k 'a or b' 2>&1 | tail -5": "pytest -q -k",
    "git commit -m 'A message'": "git commit -m",
    "npm run test src": "npm run test",
    "make test V=1": "make test V=1",
    "./check.sh src/a.py": "./check.sh",
    "./deploy.sh staging": "./deploy.sh staging",
    "python3.12 -m pytest tests/a.py": "python3.12 -m pytest",
    "uv run pytest -q tests": "uv run pytest -q",
    "npx vitest run src": "npx vitest run",
    "aws s3 ls": "aws s3 ls",
    "git stash": "git stash",
    "ls src": "ls",
}
NO_OFFER = """python x.py|python -m pdb x|.venv/bin/python x|sh -c ls|bash x|env ls|xargs ls
timeout 5 ls|npx node x
uv run python x
git -C src commit|git config a b|docker run x|make|rm -rf src|pytest; mypy|pytest > x|pytest $X
A=1 pytest|pytest ../outside"""


def test_which_prefix_is_offered(fence):
    assert {text: prefixes.offer(text, fence) for text in OFFERS} == OFFERS
    assert [text for text in NO_OFFER.replace("\n", "|").split("|") if prefixes.offer(text, fence)] == []


def test_a_prefix_judges_every_part_and_every_option(fence):
    covered = ["pytest -q", "pytest -q tests/a.py", "cd src && pytest -q a.py 2>&1 | tail", "ls; make test"]
    others = """pytest|pytest -qq|pytest -q -p evil|pytest -q @args|pytest -q ../outside
pytest -q .git/x|cat README
pytest -q && rm x|ls & rm x|ls $(rm x)|ls > x|pytest -q; cat /etc/passwd|cd .. && pytest -q|make test CC=evil
make testing|sort -o x y|python evil.py|git push|PATH=. ls|cd odd; sort *"""
    granted = ["pytest -q", "ls", "sort", "make test", "python", "git", "'"]
    tried = [*covered, "ls\nrm x", *others.replace("\n", "|").split("|")]
    assert [text for text in tried if prefixes.cover(granted, text, fence)] == covered


@pytest.mark.parametrize(
    ("granted", "other"),
    [
        ("git stash", "git stash clear"),
        ("git stash", "git stash drop"),
        ("git branch", "git branch -D main"),
        ("git checkout main", "git checkout main src/a.py"),
        ("git remote", "git remote remove origin"),
        ("aws s3", "aws s3 rb s3://bucket"),
        ("aws s3 ls", "aws s3 rm x"),
        ("docker volume", "docker volume prune"),
        ("gcloud compute instances", "gcloud compute instances delete a"),
        ("./deploy.sh", "./deploy.sh production"),
        ("uv run", "uv run pytest"),
        ("uv run pytest", "uv run python x.py"),
        ("python -m", "python -m pip install x"),
    ],
)
def test_a_prefix_never_covers_another_action(fence, granted, other):
    assert not prefixes.cover([granted], other, fence)
