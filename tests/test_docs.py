"""The reference tables and the examples come from the code's own. Run this module to rewrite them."""

import json
import os
import re

import pytest

from crystalcode.cli import flags
from crystalcode.engine.commands.table import COMMANDS
from crystalcode.engine.config import settings
from crystalcode.engine.contract.commands import help_table
from crystalcode.terminal import commands as slash
from crystalcode.terminal.screen import keys
from tests.limits import catalogue
from tests.support.product import CRYSTAL, ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def tables():
    def default(setting):
        return f"`{json.dumps(setting.default)}`" if setting.default not in (None, {}) else ""

    commands = help_table([*slash.table(None), *COMMANDS])
    return {
        "flags": [
            ("Flag", "Meaning"),
            *((f"`{flags.spelling(f)}`", f.meaning) for f in flags.COMMANDS[""].flags),
        ],
        "settings": [
            ("Field", "Default", "Meaning"),
            *((f"`{'.'.join(s.path)}`", default(s), s.meaning) for s in settings.TABLE if s.meaning),
        ],
        "keys": [("Key", "Effect"), *keys.DEFAULT_KEYMAP.help_rows()],
        "actions": [
            ("Action", "Keys", "Effect"),
            *(
                (f"`{name}`", ", ".join(f"`{key}`" for key in action.keys), action.meaning)
                for name, action in keys.DEFAULT_KEYMAP.actions.items()
            ),
        ],
        "commands": [commands.headers, *((f"`{usage}`", effect) for usage, effect in commands.rows)],
        **catalogue.tables(),
    }


def current(text):
    def table(match):
        head, *rows = tables()[match[1]]
        lines = [
            " | ".join(["", *(cell.replace("|", "\\|") for cell in row), ""]).strip() for row in (head, *rows)
        ]
        return "\n".join(
            [f"<!-- {match[1]} -->", lines[0], "|---" * len(head) + "|", *lines[1:], "<!-- end -->"]
        )

    def example(match):
        language = {"py": "python"}.get(suffix := match[1].rpartition(".")[2], suffix)
        source = (ROOT / "docs" / match[1]).read_text()
        return f"<!-- {match[1]} -->\n```{language}\n{source}```\n<!-- end -->"

    text = re.sub(r"<!-- (examples/\S+) -->.*?<!-- end -->", example, text, flags=re.S)
    return re.sub(r"<!-- (?!end )(\w+) -->.*?<!-- end -->", table, text, flags=re.S)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_tables_are_current_and_links_lead_somewhere(page):
    text = page.read_text()
    assert text == current(text), "run: python -m tests.test_docs"
    assert [link for link in re.findall(r"\]\(([\w/.-]+)", text) if not (page.parent / link).exists()] == []


def test_the_keystroke_example_runs(product, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.path.dirname(CRYSTAL)}:{product.env['PATH']}")
    example = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/keystroke-tests.md").read_text(), re.S)[1], example)
    example["test_a_command_asks_first"](tmp_path)
    assert list(tmp_path.glob(".crystal/sessions/*.jsonl"))


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(current(path.read_text()))
