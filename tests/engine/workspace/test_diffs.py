"""The diff on an approval card must be the whole change, at the right lines."""

import random
import re

from crystalcode.engine.workspace import diffs


def applied(diff, before):
    old, new, at = before.splitlines(), [], 0
    for row in diff.split("\n")[2:]:
        if head := re.match(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", row):
            start = int(head[1]) - (head[2] != "0")
            new += old[at:start]
            at = start
            assert int(head[3]) - (head[4] != "0") == len(new)
            continue
        if row[0] != "+":
            assert old[at] == row[1:]
            at += 1
        if row[0] != "-":
            new.append(row[1:])
    return new + old[at:]


def test_applying_a_diff_gives_the_new_text():
    chance = random.Random(1)
    pieces = ["a", "b", "ab", "\n", "\n", "\n", "a\n", "\r\n"]
    for _ in range(3000):
        parts = chance.choices(pieces, k=chance.randint(0, 60))
        before = "".join(parts)
        for _ in range(chance.randint(1, 3)):
            at = chance.randint(0, len(parts))
            parts[at : at + chance.randint(0, 3)] = chance.choices(pieces, k=chance.randint(0, 3))
        after = "".join(parts)
        assert applied(diffs.unified("f", "f", before, after), before) == after.splitlines(), (before, after)
