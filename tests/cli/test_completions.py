"""The scripts, by pressing Tab in the real shells."""

import os
import re
import select
import shutil
import subprocess

import pytest

from crystalcode.cli import completions, flags
from crystalcode.cli.session_flags import launch_of
from crystalcode.xtal import _verbs

STUB = "crystal() { printf '<%s>' \"$@\"; echo; }"
# How each starts, loads the script, and gets a `crystal` that shows its arguments.
SHELLS = {
    "bash": ("bash --norc -i", f"source ~/_crystal; {STUB}"),
    "zsh": ("zsh -f -i", f"autoload compinit; compinit -u -D; source ~/_crystal; {STUB}"),
    "zsh from fpath": ("zsh -f -i", f"fpath=(~ $fpath); autoload compinit; compinit -u -D; {STUB}"),
    "fish": ("fish -N -i", "source ~/_crystal; function crystal; printf '<%s>' $argv; echo; end"),
}
CASES = {
    "doc\t": "doctor",
    "too\t ena\t": "tools enable",
    "run --output-s\t sch\t": "run --output-schema schema.json",
    "run --approval au\t": "run --approval audit",
    "run --sandbox=read\t": "run --sandbox=read-only",
    "--plugins of\t": "--plugins off",
    "-p anth\t": "-p anthropic",
    "-w s\tx": "-w source/x",
    "-m run doc\t": "-m run doctor",
    "-m qwen:7b run --format j\t": "-m qwen:7b run --format json",
    "--resume --plai\t": "--resume --plain",
    "mcp list --format te\t": "mcp list --format text",
    "mcp add-j\t": "mcp add-json",
    "mcp add x --tr\t h\t -s pr\t": "mcp add x --transport http -s project",
    "run --model sch\t": "run --model sch",
    "run sch\t": "run sch",
    "completions z\t": "completions zsh",
    "xtal superc\t sch\t --rep\t": "xtal supercell schema.json --repeats",
    "xtal pxrd x --limits st\t": "xtal pxrd x --limits standard",
    "xtal skill ins\t": "xtal skill install",
}


def read_until(descriptor, pattern):
    seen = b""
    while not (found := re.search(pattern, seen)):
        assert select.select([descriptor], [], [], 15)[0], seen
        seen += os.read(descriptor, 65536)
    return found[0].decode()


@pytest.mark.parametrize("name", SHELLS)
def test_tab_completes_commands_flags_values_and_paths(product, name):
    command, setup = SHELLS[name]
    if not shutil.which(shell := command.split()[0]):
        pytest.skip(f"needs {shell}")
    (product.user / "_crystal").write_text(product.command("completions", shell).out)
    product.write("schema.json", "")
    product.write("source/x", "")
    ours, theirs = os.openpty()
    process = subprocess.Popen(
        command.split(),
        **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
        env=product.env | {"TERM": "dumb"},
        cwd=product.workspace,
        start_new_session=True,
        preexec_fn=lambda: os.close(os.open(os.ttyname(0), os.O_RDWR)),
    )
    try:
        os.write(ours, f"{setup}; crystal ready\n".encode())
        read_until(ours, b"<ready>")
        got = {}
        for typed in CASES:
            os.write(ours, f"crystal {typed}\n".encode())
            got[typed] = " ".join(re.findall("<(.*?)>", read_until(ours, rb"(<[^<>\s%]+>)+\r?\n")))
        assert got == CASES
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


def test_every_command_and_verb_has_a_menu_and_every_choice_is_accepted():
    menus = completions.menus()
    assert set(menus["crystal"].words) == set(flags.COMMANDS) - {""}
    assert set(menus["crystal xtal"].words) > set(_verbs.VERBS)
    assert all(f"{path} {word}" in menus for path, menu in menus.items() for word in menu.words)
    offered = [(flag.name, choice) for flag in menus["crystal run"].flags for choice in flag.choices]
    assert len(offered) > 50 and all(launch_of({name: choice}) for name, choice in offered)


@pytest.mark.parametrize("operands", [[], ["tcsh"], ["bash", "zsh"]])
def test_one_known_shell_must_be_named(product, operands):
    outcome = product.command("completions", *operands)
    assert (outcome.code, outcome.out) == (1, "") and "bash | zsh | fish" in outcome.err
