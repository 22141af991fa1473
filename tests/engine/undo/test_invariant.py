"""An undo takes away only what the turn did, whatever is done in whatever order."""

import os
import random
import subprocess
from itertools import count

import pytest

from crystalcode.engine.undo import merge
from tests.support.dialects import Say, call
from tests.support.undoing import shell, tree


def operations(seed, count):
    """Most fail harmlessly now and then. None follows a link out, or touches a pipe."""
    chance = random.Random(seed)
    names = ["a", "b", "c c", "é", "-n", "new\nline", os.fsdecode(b"\xff")]

    def path():
        name = "/".join(chance.choices(names[:3] * 3 + names, k=chance.choice([1, 1, 2, 2, 3])))
        return '"$(printf ./' + "".join(f"\\\\{byte:03o}" for byte in os.fsencode(name)) + ')"'

    forms = [
        *["mkdir -p {a}", "printf {n} > {a}"] * 3,
        "printf '\\0\\r\\n{n}' >> {a}",
        "true > {a}",
        "rm -f {a}",
        "rm -rf {a}",
        "mv {a} {b}",
        "cp -RP {a} {b}",
        "ln -sfn {name} {a}",
        "ln -f {a} {b}",
        "rm -rf {a}; printf {n} > {a}",
        "rm -rf {a}; mkdir {a}",
        "chmod {mode} {a}",
    ]
    fields = (
        {
            "a": path(),
            "b": path(),
            "n": chance.randrange(10),
            "name": chance.choice("ab"),
            "mode": chance.choice(["700", "755", "2775", "555"]),
        }
        for _ in range(count)
    )
    return "exec 2>/dev/null\n" + "\n".join(chance.choice(forms).format(**each) for each in fields) + "\ntrue"


@pytest.mark.parametrize("seed", range(20))
def test_random_operations_undo_to_the_same_tree_and_redo_to_the_changed_one(product, agent, seed):
    subprocess.run(["sh", "-c", operations(-seed - 1, 30)], cwd=product.workspace, check=True)
    trees = [tree(product.workspace)]
    for turn in range(3):
        shell(agent, *(operations(f"{seed} {turn} {n}", 10) for n in range(2)), f"printf {turn} > turn")
        trees.append(tree(product.workspace))
    for command, expected in [*(("/undo", t) for t in trees[-2::-1]), *(("/redo", t) for t in trees[1:])]:
        report = agent.command(command)
        assert tree(product.workspace) == expected and "left" not in report, report
    assert "nothing to redo" in agent.refuses("/redo")


class Interleaving:
    """Every line is unique, and starts with who wrote it: T for a turn, and U for the user."""

    NAMES = ("a", "b", "c", "d/a", "d/b", "e/f/g", ".env", "x.log")

    def __init__(self, product, seed):
        self.product, self.chance, self.numbers = product, random.Random(seed), count()
        self.by_user = set()
        product.write(".gitignore", ".env\n*.log\n")
        for name in self.chance.sample(self.NAMES, 5):
            product.write(name, "".join(self.line("U") for _ in range(8)))

    def line(self, writer):
        line = f"{writer}{next(self.numbers):04}\n"
        self.by_user |= {line} if writer == "U" else set()
        return line

    def lines_of(self, name):
        path = self.product.workspace / name
        return path.read_text().splitlines(keepends=True) if path.is_file() else []

    def present(self):
        return {line for name in self.NAMES for line in self.lines_of(name)}

    def user_saves(self):
        """In place, or by a rename as most editors do."""
        lines = self.lines_of(name := self.chance.choice(self.NAMES))
        lines.insert(self.chance.randint(0, len(lines)), self.line("U"))
        if self.chance.random() < 0.5:
            self.product.write(name, "".join(lines))
        else:
            self.product.write(f"{name}~", "".join(lines)).rename(self.product.workspace / name)

    def step(self, request):
        while self.chance.random() < 0.3:
            self.user_saves()
        (a, b), new = self.chance.sample(self.NAMES, 2), self.line("T")
        if self.chance.random() < 0.35:
            if not (lines := self.lines_of(a)):
                return call("write", path=a, contents=new)
            old = self.chance.choice(lines)
            return call("edit", path=a, old_string=old, new_string=self.chance.choice([old + new, new]))
        forms = ["echo {new} >> {a}", "echo {new} > {a}", "rm {a}", "mv {a} {b}", "cp {a} {b}", "rm -r d"]
        forms += ["cat {a} >> {b} && rm {a}", "(echo {new}; cat {a}) > t; mv t {a}"]
        line = self.chance.choice(forms).format(a=a, b=b, new=new.strip())
        return call("bash", command=f"mkdir -p $(dirname {a}) $(dirname {b}); {line}")


@pytest.mark.parametrize("seed", range(int(os.environ.get("CRYSTAL_TEST_SEEDS", 40))))
def test_commands_file_tools_and_the_users_edits_in_any_order(product, agent, seed):
    world = Interleaving(product, seed)
    agent.turn(*[world.step] * 6, call("write", path="last", contents="x"), Say("Done."))
    if world.chance.random() < 0.5:
        world.user_saves()
    before, after_turn = world.present(), tree(product.workspace)
    report = agent.command("/undo")
    assert before & world.by_user <= world.present(), report
    if is_whole := "left" not in report:
        assert world.present() == world.by_user, report
    earlier = set(world.by_user)
    if world.chance.random() < 0.5:
        world.user_saves()
    report = agent.command("/redo")
    assert world.by_user - earlier <= world.present(), report
    if is_whole and world.by_user == earlier:
        assert tree(product.workspace) == after_turn, report


@pytest.mark.parametrize("seed", range(200))
def test_changes_that_lie_apart_merge_and_those_of_one_line_do_not(seed):
    chance = random.Random(seed)
    end = chance.choice([b"\n", b"\r\n"])
    base = [b"line %d%s" % (n, end) for n in range(30)]
    first, second = chance.randrange(13), chance.randrange(16, 28)
    ours = slice(first, first + chance.randrange(3)), [b"ours" + end] * chance.randrange(3)
    theirs = slice(second, second + chance.randrange(3)), [b"theirs" + end] * chance.randrange(3)

    def changed(*changes):
        lines = list(base)
        for place, replacement in changes:
            lines[place] = replacement
        return b"".join(lines)

    assert merge.merged(changed(), changed(ours), changed(theirs)) == changed(theirs, ours)
    rivals = (changed((slice(first, first + 1), [word + end])) for word in (b"one", b"other"))
    assert merge.merged(changed(), *rivals) is None
