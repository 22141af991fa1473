import os
import re

import pytest


def system(agent):
    return agent.session.request().system


def test_instruction_files_come_in_order(product, open_agent):
    (product.home / "instructions.md").write_text("mark1")
    product.write("sub/.crystal/instructions.txt", "mark2")
    product.write("sub/.crystal.md", "mark3 {{clock}}")
    (product.user / ".claude").mkdir()
    (product.user / ".claude/CLAUDE.md").write_text("mark4")
    product.write("AGENTS.md", "mark5")
    product.write("CLAUDE.md", "mark0")
    product.write("sub/AGENTS.md", " \n")
    product.write("sub/CONTEXT.md", "mark6")
    product.write(".git/HEAD", "")
    product.workspace /= "sub"
    text = system(open_agent())
    assert re.findall(r"mark(\d)", text) == list("123456") and "mark3 {{clock}}" in text
    product.configure(ruleFiles={"global": False, "project": False})
    assert re.findall(r"mark(\d)", system(open_agent())) == list("123")


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["AGENTS.md", "agents.MD"])
def test_a_rule_file_reads_alike_however_it_was_saved(product, open_agent, codec, name):
    product.write(name, "café — one\r\ntwo\r\n".encode(codec))
    assert f"{name}\ncafé — one\ntwo\n" in system(open_agent())


def test_long_rules_are_cut_at_a_line(product, open_agent):
    product.write("AGENTS.md", "123456789\n" * 100_000)
    agent = open_agent()
    assert system(agent).count("123456789\n") == 3276
    assert "left out for length" in system(agent) and "AGENTS.md is cut short" in agent.notes


def test_what_cannot_or_must_not_be_read_is_skipped_with_a_note(product, open_agent):
    os.mkfifo(product.workspace / "AGENTS.md")
    (product.workspace / "CLAUDE.md").symlink_to(product.write(".ssh/id", "the private key"))
    agent = open_agent()
    assert "private key" not in system(agent)
    assert agent.notes.count("Skipped") == 2


def test_a_restricted_workspace_gives_neither_its_own_prompts_nor_outside_files(product, open_agent):
    product.save("trusted.json", {})
    product.write(".crystal/instructions.md", "mark1")
    (product.user / "private").write_text("mark2")
    (product.workspace / "AGENTS.md").symlink_to(product.user / "private")
    product.write("CLAUDE.md", "mark3")
    assert re.findall(r"mark\d", system(open_agent(trust="restricted"))) == ["mark3"]


@pytest.mark.parametrize("mode", ["plan", "work"])
def test_the_built_in_prompts(product, open_agent, mode):
    text = system(open_agent(mode=mode))
    assert text.startswith("You are Crystal Code") and str(product.workspace) in text
    assert not re.search(r"\{\{|approval|\n\n\n", text)
