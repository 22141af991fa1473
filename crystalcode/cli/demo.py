"""`crystal demo`: a scripted model and the real tools fix a small project in a scratch folder."""

from __future__ import annotations

import json
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from crystalcode.base.streams import Out
from crystalcode.conversation import Json
from crystalcode.engine.agent.launch import Launch
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.models.selector import Choice
from crystalcode.run import unattended

TASK = "The tests fail. Find out why and fix it."
EPILOGUE = (
    "The replies were scripted, and the tools real. Start it again, on a terminal, to use a real model."
)
_TURN_SECONDS, _WORD_SECONDS = 0.8, 0.04
PROJECT = {
    "stats.py": '''"""Small statistics helpers."""


def median(values):
    ordered = sorted(values)
    middle = len(ordered) // 2
    return ordered[middle]
''',
    "test_stats.py": """import unittest

from stats import median


class MedianTest(unittest.TestCase):
    def test_odd_count(self):
        self.assertEqual(median([5, 1, 3]), 3)

    def test_even_count(self):
        self.assertEqual(median([4, 1, 3, 2]), 2.5)
""",
}


def _turn(text: str, tool: str, **arguments: str) -> Json:
    return {"text": text, "calls": [{"name": tool, "arguments": arguments}]}


def script() -> list[Json]:
    test = f"{'python3' if shutil.which('python3') else shlex.quote(sys.executable)} -B -m unittest"
    return [
        _turn("I will run the tests to see the failure.", "bash", command=test),
        _turn("The median of an even count is wrong. Let me read the code.", "read", path="stats.py"),
        _turn(
            "It takes the upper middle value, where it should average the two.",
            "edit",
            path="stats.py",
            old_string="    return ordered[middle]\n",
            new_string="    if len(ordered) % 2:\n        return ordered[middle]\n"
            "    return (ordered[middle - 1] + ordered[middle]) / 2\n",
        ),
        _turn("Now the tests again.", "bash", command=test),
        {"text": "Fixed `median` in stats.py: for an even count it now averages the two middle values."},
    ]


@contextmanager
def staged(watched: bool) -> Iterator[Launch]:
    """Sets up the demo's project. With someone watching, the replies come at the pace of reading."""
    with tempfile.TemporaryDirectory(prefix="crystal-demo-") as scratch:
        project, replies = Path(scratch, "project"), Path(scratch, "script.json")
        project.mkdir()
        for name, text in PROJECT.items():
            (project / name).write_text(text)
        turns = [{**turn, "delaySeconds": _TURN_SECONDS if watched else 0} for turn in script()]
        replies.write_text(
            json.dumps({"version": 1, "wordSeconds": _WORD_SECONDS if watched else 0, "turns": turns})
        )
        yield Launch(
            Choice(model="demo", base_url=str(replies), protocol="script"),
            {Settings.approval: "full", Settings.global_rules: False},
            home=os.path.join(scratch, "home"),
            workspace=str(project),
            trust="off",
        )


def run(launch: Launch) -> int:
    out = Out()
    out.write(f"Crystal Code demo, with a scripted model, in a scratch folder.\nTask: {TASK}\n\n")
    return unattended.run(launch, TASK, unattended.Style(bare=True))
