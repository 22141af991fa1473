import re
import shlex

import pytest

from crystalcode.cli import flags
from crystalcode.cli.help import EXAMPLES, help_text
from crystalcode.cli.parse import parse


@pytest.mark.parametrize("command", flags.COMMANDS)
def test_help_fits_80_columns_and_explains_each_flag_once(command):
    text = help_text(command)
    assert [line for line in text.splitlines() if len(line) > 80] == []
    table = [*flags.COMMANDS[command].flags, flags.HELP]
    assert sorted(re.findall(r"(?m)^  (?:-\w, )?(--[\w-]+)", text)) == sorted(flag.name for flag in table)
    unwrapped = " ".join(text.split())
    assert [flag.name for flag in table if f"{flags.spelling(flag)} {flag.meaning}" not in unwrapped] == []


@pytest.mark.parametrize("command", ["", "run"])
def test_help_leads_with_examples_and_a_dozen_flags(product, command):
    _, usage, examples, most_used, *groups = product.command(*command.split(), "--help").out.split("\n\n")
    assert usage.startswith("Usage:") and examples.startswith("Examples:")
    assert len(re.findall(r"(?m)^  -", most_used)) == 13 and "--approval=" in most_used  # With --help.
    assert any(group.startswith("Limits:") and "--duration=" in group for group in groups)


@pytest.mark.parametrize("line", [line for examples in EXAMPLES.values() for _, line in examples])
def test_each_example_parses(line):
    words = shlex.split(line.rpartition("|")[2])[1:]
    if words:
        assert parse(words).command == (words[0] if words[0] in flags.COMMANDS else "")


def test_a_command_with_actions_has_a_line_for_each():
    assert "\n  crystal sessions [flags] export <id> [<file>]\n" in help_text("sessions")
