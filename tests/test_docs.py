"""The reference tables and the examples come from the code's own. Run this module to rewrite them."""

import json
import os
import re
from itertools import groupby
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from crystalcode.cli import demo, flags
from crystalcode.engine.commands.table import COMMANDS
from crystalcode.engine.config import settings
from crystalcode.engine.contract.commands import help_table
from crystalcode.terminal import commands as slash
from crystalcode.terminal.screen import keys
from display.testing import Terminal
from tests.limits import catalogue
from tests.support.product import CRYSTAL, ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
REGISTRY = re.compile(r"pypi|pythonhosted|npmjs|conda")


def flag_rows():
    talk, run = (flags.COMMANDS[command].flags for command in ("", "run"))
    for group, members in groupby(dict.fromkeys([*talk, *run]), lambda flag: flag.group):
        first, *others = members
        only = "" if first in talk and first in run else f"With `crystal{' run' * (first in run)}`"
        yield f"**{group}**", only
        yield from ((f"`{flags.spelling(flag)}`", flag.meaning) for flag in (first, *others))


def tables():
    def default(setting):
        return f"`{json.dumps(setting.default)}`" if setting.default not in (None, {}) else ""

    commands = help_table([*slash.table(None), *COMMANDS])
    return {
        "flags": [("Flag", "Meaning"), *flag_rows()],
        "settings": [
            ("Field", "Default", "Meaning"),
            *((f"`{'.'.join(s.path)}`", default(s), s.meaning) for s in settings.TABLE if s.meaning),
        ],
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


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def links(page):
    return re.findall(r"\]\(([^)\s]+)\)", prose(page))


def screens(page):
    return re.findall(r"(?s)```text\n(.*?)\n```", page.read_text())


def leads_somewhere(page, link):
    address = urlsplit(link)
    if address.scheme:
        return address.scheme == "https" and not REGISTRY.search(address.netloc)
    target = page.parent / (address.path or page.name)
    if not (target.exists() and address.fragment):
        return target.exists()
    headings = re.findall(r"(?m)^#+ (.*)", prose(target))
    return address.fragment in (re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_tables_are_current_and_links_lead_somewhere(page):
    text = page.read_text()
    assert text == current(text), "run: python -m tests.test_docs"
    assert [link for link in links(page) if not leads_somewhere(page, link)] == []


def test_a_link_needs_its_file_and_heading_or_is_https_to_no_registry():
    good = ["docs/undo.md#storage-and-cost", "#limits", "https://example.test/a"]
    bad = ["docs/none.md", "docs/undo.md#none", "#none", "http://example.test", "https://pypi.example.test/a"]
    assert [link for link in good + bad if leads_somewhere(ROOT / "README.md", link)] == good


def test_the_index_leads_to_every_page():
    pages = {page.name for page in (ROOT / "docs").glob("*.md")}
    assert pages - set(links(ROOT / "docs/README.md")) == {"README.md"}


def test_the_first_walk_shows_what_the_screen_shows(product):
    for name, text in demo.PROJECT.items():
        product.write(name, text)
    (script := product.home / "walk.json").write_text(json.dumps({"turns": demo.script()}))
    command = [CRYSTAL, "--protocol", "script", "--base-url", str(script)]
    # The first is the choice of a model, which would look for servers on this machine.
    _, run, edit, answer, undo = screens(ROOT / "docs/getting-started.md")
    with Terminal(command, cwd=product.workspace, env=product.env) as terminal:
        terminal.wait_for("Ask anything")
        terminal.type(demo.TASK, "enter")
        for shown in ([run], [edit, *screens(ROOT / "README.md")], [run]):
            for screen in (*shown, "Y Once"):
                terminal.wait_for(screen)
            terminal.type("y")
        terminal.wait_for(answer)
        terminal.wait_until(lambda: "●" not in terminal.text)
        terminal.type("/undo", "enter")
        terminal.wait_for(undo)


def test_the_keystroke_example_runs_in_an_environment_that_is_not_activated(tmp_path, monkeypatch):
    others = [folder for folder in os.get_exec_path() if not Path(folder, "crystal").exists()]
    monkeypatch.setenv("PATH", os.pathsep.join(others))
    example = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/keystroke-tests.md").read_text(), re.S)[1], example)
    example["test_a_command_asks_first"](tmp_path)
    assert list(tmp_path.glob(".crystal/sessions/*.jsonl"))


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(current(path.read_text()))
