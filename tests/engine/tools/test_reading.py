import os
import random
import re
import shutil
import subprocess
import threading
import tracemalloc

import pytest

from crystalcode.base import isolated
from crystalcode.engine.workspace import globs
from crystalcode.engine.workspace.search import matching, prefilter, scan


def test_read_numbers_and_pages(product, agent):
    product.write("f", "\ufeffa\r\nb\x0cb\nc")
    assert agent.succeeds("read", path="f") == "     1|a\n     2|b\x0cb\n     3|c"
    assert agent.succeeds("read", path="f", offset=3, limit=5) == "     3|c"
    assert agent.succeeds("read", path="f", limit=1) == "     1|a"
    assert "f has 3 lines" in agent.fails("read", path="f", offset=4)
    product.write("empty", "")
    assert "empty" in agent.succeeds("read", path="empty")
    product.write("long", "\n" * 20_001)
    assert agent.succeeds("read", path="long").endswith(
        " 20000|\n[More follows. Continue with offset 20001.]"
    )


def test_a_read_leaves_room_in_a_small_window(product, open_agent):
    product.define_model(contextWindow=8000)
    product.write("f", "123456789012\n" * 1000)
    assert open_agent().succeeds("read", path="f").endswith("Continue with offset 401.]")


@pytest.mark.parametrize(
    ("head", "size"), [(b"a log line\n" * 200_000, 2 * 10**9), (b"x" * 2**21, 5 * 10**8)], ids=["log", "line"]
)
def test_f9_a_huge_file_takes_little_memory(product, agent, head, size):
    os.truncate(product.write("huge", head), size)
    tracemalloc.start()
    text = agent.succeeds("read", path="huge", limit=20)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000_000
    assert text.count("a log line") == 20 or "Line 1 is cut" in text


def test_f9_what_is_not_a_text_file_is_refused_at_once(product, agent):
    os.mkfifo(product.workspace / "pipe")
    product.write("binary", b"\x7fELF\0")
    assert "not a regular file" in agent.fails("read", path="pipe")
    assert "not a regular file" in agent.fails("write", path="pipe", contents="x")
    assert "binary" in agent.fails("read", path="binary")
    assert "Use list" in agent.fails("read", path=".")
    assert "does not exist" in agent.fails("read", path="missing")
    assert "special files: pipe]" in agent.succeeds("grep", pattern="ELF")
    assert "[Matches in binary files: binary]" in agent.succeeds("grep", pattern="ELF", path="binary")
    os.truncate(product.write("large", "ELF\n" * 9000), 9 << 20)
    assert agent.succeeds("grep", pattern="ELF", path="large", output_mode="count") == "large:9000"
    product.write("stray", "中文字".encode() + b"\xe9")
    assert "a byte that is not text" in agent.succeeds("read", path="stray")


@pytest.fixture
def project(product):
    files = {
        ".gitignore": "*.log\nbuild/\n",
        "README.md": "needle\n",
        "bin/run": "needle\n",
        "build/out.py": "needle\n",
        "debug.log": "needle\n",
        "node_modules/x.py": "needle\n",
        ".ssh/id": "needle\n",
        "src/Main.PY": "one\r\nneedle two\r\nthree\r\nfour\r\nfive\r\nneedle six\r\n",
        "src/deep/er/needle.txt": "nothing\n",
    }
    for name, text in files.items():
        product.write(name, text)
    (product.user / "secret").write_text("needle\n")
    (product.workspace / "out").symlink_to(product.user / "secret")
    (product.workspace / "src/loop").symlink_to(product.workspace)


def test_list_and_tree(project, agent):
    assert agent.succeeds("list", path="src") == "deep/\nloop/\nMain.PY"
    assert agent.succeeds("list", offset=2, limit=1) == "build/\n[2-2 of 8. Continue with offset 3.]"
    assert agent.succeeds("tree", files=False, depth=3) == "./\n  bin/\n  src/\n    deep/\n      er/"
    assert agent.succeeds("tree", path="src", depth=1) == "src/\n  deep/\n  Main.PY\n  loop"


@pytest.mark.parametrize(
    ("arguments", "found"),
    [
        ({"pattern": "*.py"}, "src/Main.PY"),
        ({"pattern": "src/**/*.{txt,py}"}, "src/Main.PY\nsrc/deep/er/needle.txt"),
        ({"pattern": "./r?adme.*"}, "README.md"),
        ({"pattern": "*", "path": "build"}, "build/out.py"),
        ({"pattern": "../bin/*", "path": "src"}, "bin/run"),
        ({"pattern": "out", "path": "bin"}, "No matches."),
    ],
)
def test_glob(project, agent, arguments, found):
    assert agent.succeeds("glob", **arguments) == found


def test_grep_modes(project, agent):
    assert agent.succeeds("grep", pattern="needle", output_mode="files") == "README.md\nbin/run\nsrc/Main.PY"
    assert agent.succeeds("grep", pattern="ne+dle", output_mode="count", glob="*.py") == "src/Main.PY:2"
    assert agent.succeeds("grep", pattern="(two|six)$", path="src/Main.PY", context=1).split("\n") == [
        "src/Main.PY-1-one",
        "src/Main.PY:2:needle two",
        "src/Main.PY-3-three",
        "--",
        "src/Main.PY-5-five",
        "src/Main.PY:6:needle six",
    ]
    assert agent.succeeds("grep", pattern="needle", limit=1).startswith("README.md:1:needle\n[There are more")
    assert agent.succeeds("grep", pattern="e[[:space:]]six") == "src/Main.PY:6:needle six"
    assert "Not a valid regular expression" in agent.fails("grep", pattern="(")


def test_search_ranks_names_then_counts(project, agent):
    titles = [line for line in agent.succeeds("search", query="NEEDLE").split("\n") if line[0] != " "]
    assert titles[:3] == [
        "src/deep/er/needle.txt (name matches)",
        "src/Main.PY (2 lines)",
        "README.md (1 line)",
    ]
    assert agent.succeeds("search", query="NEEDLE", caseSensitive=True).startswith("No matches")


def test_a_runaway_pattern_is_stopped_and_can_be_interrupted(product, agent):
    product.write("f", "a" * 80 + "!")
    assert "was stopped" in agent.fails("grep", pattern="(a+)+$")
    threading.Timer(0.2, agent.cancel.set).start()
    assert "Interrupted" in agent.fails("grep", pattern="(a+)+$")
    assert not globs.matcher("*a" * 40 + "*b", "/")("", ["a" * 200, "a" * 39 + "c" * 200 + "b"])


@pytest.mark.skipif(not shutil.which("rg"), reason="needs ripgrep")
def test_results_are_the_same_with_ripgrep_and_with_no_shortcut(product, agent, monkeypatch):
    for number in range(matching.RIPGREP_FROM_FILES):
        product.write(f"many/{number}", f"filler {number}\n")
    line = "Café needle_1 -x\r\nfoo bar\r\n"
    for codec in ("utf-8", "utf-8-sig", "utf-16", "latin-1"):
        product.write(codec, line.encode(codec))
    product.write("late-nul", b"x" * 9000 + b"\0\nneedle_1\n")
    patterns = [
        "needle",
        "(?i)NEEDLE",
        "Caf. ",
        "Café",
        "bar$",
        "foo|filler 7$",
        r"(?<=e_)\d",
        "-x",
        "z?(ne+dle)",
    ]
    programs, run = [], isolated.output_of
    monkeypatch.setattr(
        isolated, "output_of", lambda argv, *rest: programs.append(argv[0]) or run(argv, *rest)
    )

    def results():
        return [agent.succeeds("grep", pattern=pattern) for pattern in patterns]

    with_ripgrep = results()
    assert shutil.which("rg") in programs and all("utf-16:" in result for result in with_ripgrep)
    monkeypatch.setenv("PATH", "")
    assert results() == with_ripgrep
    monkeypatch.setattr(prefilter, "required_words", lambda *_: [])
    monkeypatch.setattr(prefilter, "required_shapes", lambda regex: (b"", []))
    assert results() == with_ripgrep


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize("path", [".", "a"])
def test_ignore_rules_agree_with_git(product, agent, path):
    subprocess.run(["git", "init", "-q"], cwd=product.workspace, check=True)
    rules = (
        "\ufeff# note\r\n*.o\r\n!keep.o\r\n/top\r\nd/\r\na/**/z\r\n[xy]?.t\r\n\\#h\r\nsp \r\nb/*\r\n!b/in\r\n"
    )
    product.write(".gitignore", rules)
    product.write("a/.gitignore", "!m.o\n/only\n[!k]*.u\n")
    product.write(".git/info/exclude", "private\n")
    names = "m.o keep.o top d/f z x1.t z1.t #h sp only k.u j.u private b/in b/out c/d"
    for folder in ("", "a/", "a/b2/"):
        for name in names.split():
            product.write(folder + name, "")
    command = ["git", "ls-files", "--others", "--exclude-standard", path]
    expected = subprocess.run(command, cwd=product.workspace, capture_output=True, text=True).stdout.split()
    assert agent.succeeds("glob", pattern="*", path=path).split() == sorted(expected)


def random_glob(chance):
    atoms = ["a", "b", "B", ".", "*", "*", "?", "[ab]", "[!a]", "[+-9]", "/", "/", "**/", "/**"]
    return "".join(chance.choices(atoms, k=chance.randint(1, 4)))


def test_matching_a_folder_at_once_agrees_with_matching_each_path():
    chance, matched = random.Random(1), 0
    for _ in range(1500):
        pair = random_glob(chance), random_glob(chance)
        names = sorted({"".join(chance.choices("abA.\n", k=chance.randint(1, 3))) for _ in range(20)})
        folder = chance.choice(["", "a/", "a/b/"])
        if any(glob.startswith("./") or glob.count("**") > 3 for glob in pair):
            continue
        exact = re.compile("|".join(map(globs.translate, pair)), re.I | re.S)
        expected = [name for name in names if exact.fullmatch(folder + name)]
        assert sorted(globs.matcher("{" + ",".join(pair) + "}", "/nowhere")(folder, names)) == expected, pair
        rules = globs.IgnoreRules("\n".join(pair))
        assert {n for n in names if rules.ignores(folder + n, True)} <= {*rules.suspects(folder, names)}, pair
        matched += bool(expected)
    assert matched > 300


@pytest.mark.skipif(not (shutil.which("rg") and shutil.which("git")), reason="needs ripgrep and git")
@pytest.mark.parametrize("seed", range(4))
def test_a_random_tree_reads_the_same_with_and_without_ripgrep(product, agent, monkeypatch, seed):
    chance, top = random.Random(seed), product.workspace
    subprocess.run(["git", "init", "-q"], cwd=top, check=True)
    folders = ["", "a/", "a/b/", "a-b/", ".h/", "-d/", "é x/", "b/a/a/", "build/"]
    rules = ["*.o", "!a*.o", "build/", "/a/b/*", "b*", "*1*", "**/a/*.t", "{a,b}1.t", "[ab]2.?", "!*3.t"]
    for folder in chance.sample(folders, 3):
        product.write(f"{folder}.gitignore", "\n".join(chance.sample(rules, 3)))
    product.write(".ignore", "*\n")  # Only ripgrep knows this file.
    for _ in range(200):
        name = "".join(map(chance.choice, (folders, "ab.-", "123", (".o", ".t", ".T", ""))))
        text = "\r\n".join(chance.choices(["needle 1", "NEEDLE", "café", "thıng", "hay", "hay", ""], k=3))
        data = ("\ufeff" * chance.randrange(2) + text).encode(
            chance.choice(["utf-8", "utf-16-le", "utf-16-be"])
        )
        product.write(name, chance.choice([b"", b"", b"", b"\0", b"x" * 9000 + b"\0\n"]) + data)
    product.write("large", ("hey" * 99 + "\n") * (scan.PIECE_BYTES // 290) + "needle\n")
    listed = subprocess.check_output(["git", "ls-files", "-zo", "--exclude-standard"], cwd=top).decode()
    for name in ("a/.SSH/id", "a/.gnupg", ".crystal/credentials.json", "a-b/node_modules/x"):
        product.write(name, "needle unseen\n")
    (product.user / "far").write_text("needle unseen\n")
    (top / "a/out").symlink_to(product.user / "far")
    (top / "a-b/up").symlink_to(product.user)
    (top / "key").symlink_to(top / "a/.SSH/id")
    assert agent.succeeds("glob", pattern="*").split("\n") == sorted(listed.split("\0")[:-1])
    os.mkfifo(top / "a-b/pipe")
    calls = [
        ("grep", {"pattern": "needle"}),
        ("grep", {"pattern": "needle", "limit": 5, "context": 1}),
        ("grep", {"pattern": "(?i)needle$|thing", "output_mode": "count"}),
        ("grep", {"pattern": "caf.", "glob": "*.t", "output_mode": "files"}),
        ("grep", {"pattern": "hay", "glob": "!a/**"}),
        ("grep", {"pattern": r"\s\d$|[é]"}),
        ("search", {"query": "needle|a1", "limit": 200}),
    ]
    codes, run = [], isolated.output_of

    def watched(argv, *rest):
        code, output = run(argv, *rest)
        codes.extend([code] * argv[0].endswith("rg"))
        return code, output

    monkeypatch.setattr(isolated, "output_of", watched)
    monkeypatch.setattr(matching, "RIPGREP_FROM_FILES", 1)
    monkeypatch.setattr(matching, "_BATCH_FILES", 40)
    with_ripgrep = [agent.succeeds(name, **arguments) for name, arguments in calls]
    assert len(codes) > len(calls) and set(codes) <= {0, 1}
    assert not any(word in result for result in with_ripgrep for word in ("No matches", "unseen"))
    assert f"large:{scan.PIECE_BYTES // 290 + 1}:needle" in with_ripgrep[0]
    monkeypatch.setenv("PATH", "")
    assert [agent.succeeds(name, **arguments) for name, arguments in calls] == with_ripgrep


@pytest.mark.skipif(not shutil.which("rg"), reason="needs ripgrep")
def test_an_outline_lets_every_matching_file_through(product):
    chance, weeded = random.Random(1), 0
    texts = {str(n): "".join(chance.choices("aaBk1 _-\x1cé", k=chance.randint(1, 5))) for n in range(60)}
    for name, text in texts.items():
        product.write(name, text.encode(chance.choice(["utf-8", "utf-16", "latin-1"])))
    atoms = [*"abé.\u212a", r"\d", r"\s", r"\W", "[^a]", "[A-Z]", r"(a|\d_)", "(?:k|)", r"(\w-)"]
    tails = ["", "", "", "+", "*?", "?", "{2}", "{1,30}", r"\b", "$", "(?!a)", "(?<=a)", "|"]
    for _ in range(100):
        pattern = "".join(chance.choice(atoms) + chance.choice(tails) for _ in range(chance.randint(1, 3)))
        regex = re.compile(pattern, chance.choice([0, re.I]))
        if outline := prefilter.outline(regex):
            command = ["rg", "--no-config", "-la", "-e", outline, *texts]
            done = subprocess.run(command, cwd=product.workspace, capture_output=True, text=True)
            kept = set(done.stdout.split())
            assert {name for name in texts if regex.search(texts[name])} <= kept, (regex, done.stderr)
            weeded += len(kept) < len(texts)
    assert weeded > 40
    assert [prefilter.outline(re.compile(p)) for p in (r"(\w+)+\d", r"(.)\1", r"(?i:[a-c])")] == [None] * 3


def test_words_and_shapes_let_every_matching_text_through():
    chance, weeded = random.Random(2), 0
    texts = ["".join(chance.choices("aaBk12 _-\x1c\u212a\u0663", k=chance.randint(1, 6))) for _ in range(300)]
    atoms = [
        *"aab.k1",
        r"\d",
        r"\s",
        r"\w",
        "[^a]",
        "[A-Z]",
        "[1a]",
        r"(a|\d_)",
        "(?:k|)",
        "(?i:b)",
        r"(\d-)",
    ]
    tails = ["", "", "", "+", "*?", "?", "{2}", "{2,}", "{1,30}", r"\b", "$", "(?!a)", "(?<=a)", "|"]
    for _ in range(1500):
        pattern = "".join(chance.choice(atoms) + chance.choice(tails) for _ in range(chance.randint(1, 4)))
        regex = re.compile(pattern, chance.choice([0, re.I]))
        words, shapes = prefilter.required_words(regex), prefilter.required_shapes(regex)
        fold = bool(regex.flags & re.I)
        kept = {text for text in texts if scan._may_match(text.encode(), words, fold, shapes)}
        assert set(filter(regex.search, texts)) <= kept, regex
        weeded += len(kept) < len(set(texts))
    assert weeded > 700
    assert prefilter.required_shapes(re.compile(r"\d{5}|\(\d\)"))[1] == [b"00000", b"(0)"]


@pytest.mark.parametrize("ripgrep", [True, False])
@pytest.mark.parametrize("encoding", [None, "cp1254"])
def test_ignoring_case_finds_letters_that_only_fold_to_ascii(
    product, open_agent, monkeypatch, ripgrep, encoding
):
    product.configure(fileEncoding=encoding)
    product.write("cities", "İstanbul\nDiyarbakır\n".encode(encoding or "utf-8"))
    product.write("heat", "300 \u212a\n")
    monkeypatch.setattr(matching, "RIPGREP_FROM_FILES", 0)
    if not ripgrep:
        monkeypatch.setenv("PATH", "")
    agent = open_agent()
    found = [agent.succeeds("grep", pattern=f"(?i){word}") for word in ("istanbul", "diyarbakir", "300 k")]
    assert found == ["cities:1:İstanbul", "cities:2:Diyarbakır", "heat:1:300 \u212a"]
