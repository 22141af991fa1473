import re
import shutil

import pytest

from crystalcode.cli import flags
from crystalcode.cli.parse import parse
from tests.support.dialects import Say


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run", "There is no task"),
        ("run /help", "Slash commands"),
        ("run fix it", "Put it in quotes"),
        ("rnu", "Did you mean run?"),
        ("run --aproval full x", "Did you mean --approval?"),
        ("run --appr full x", "is not a flag"),
        ("--format json", "is not a flag of crystal."),
        ("run x --model", "--model needs a value"),
        ("run -m a --model b x", "given twice"),
        ("run --plan=yes x", "must not have an argument"),
        ("run --plan --work x", "cannot go together"),
        ("run --approval some x", "--approval must be default, edit"),
        ("run --format xml x", "--format must be default, json or answer"),
        ("run --model-calls 0 x", "--model-calls must be a whole number"),
        ("run --duration -1 x", "--duration must be a number"),
        ("run --thinking 9! x", "--thinking must be one word"),
        ("run --rules all=on x", "--rules must be"),
        ("run --context 64k x", "offers no choice of context"),
        ("run -p nope x", "no provider 'nope'"),
        ("run -p gemini x", "Name one with --model"),
        ("run -p openai -m gpt-5.6-sol x", "set OPENAI_API_KEY"),
        ("run --protocol ollama x", "needs --base-url"),
        ("run --base-url localhost:1 x", "must be a full address"),
        ("run --base-url http://a.test --protocol nope -m m x", "no protocol 'nope'"),
        ("run -w missing x", "Cannot work in missing"),
        ("run --resume all x", "needs a terminal"),
        ("--resume", "needs a terminal"),
    ],
)
def test_bad_usage_exits_1_with_the_cause_on_stderr(product, arguments, message):
    outcome = product.command(*arguments.split())
    assert (outcome.code, outcome.out) == (1, "") and message in outcome.err


def test_every_flag_in_the_table_parses():
    for command, usage in flags.COMMANDS.items():
        operands = ["list"] * ("list" in usage.operands or usage.operands.startswith("<"))
        operands = ["add", "name"] if command == "mcp" else operands
        for flag in usage.flags:
            for name in filter(None, (flag.name, flag.short)):
                parsed = parse([name, *["v"] * bool(flag.value), *command.split(), *operands])
                assert parsed.command == command
                assert parsed.values[flag.name] == (["v"] if flag.repeats else "v" if flag.value else True)
    assert parse(["-r", "--plan"]).values == {"--resume": "", "--plan": True}
    assert parse(["run", "--", "-x marks"]).values["<task>"] == "-x marks"


def test_version_reads_no_configuration(product):
    shutil.rmtree(product.home)
    outcome = product.command("version")
    assert re.fullmatch(
        r"Crystal Code  \S+\n\nRuntime       Python 3\S+\nOS            .+ \w+\n", outcome.out
    )
    assert product.command("--version").out == outcome.out and not product.home.exists()


def test_a_gear_that_the_model_lacks_is_a_note_and_a_budget_can_be_chosen(product):
    product.define_model(contextWindow=1_000_000, contextWindows=[272_000, 1_000_000])
    outcome = product.run(Say("ok"), flags=["--thinking", "high", "--context", "1m"])
    assert outcome.of("step_finish")[0]["contextWindow"] == 1_000_000 and "no thinking effort" in outcome.err


def test_a_command_that_only_the_original_has_says_so(product):
    done = product.command("server")
    assert done.code == 1 and "Only the .NET product has crystal server" in done.err
