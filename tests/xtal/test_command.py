"""`crystal xtal` as a process."""

import json
import os
import subprocess
import sys

import pytest

from crystalcode.xtal import VERBS, Session, _command, _help
from tests.support.product import ROOT
from tests.xtal.sessions import EXAMPLES, KINDS, QUARTZ_CIF, script


@pytest.fixture
def xtal(product):
    product.write("quartz.cif", QUARTZ_CIF)

    def run(line, code=0, **options):
        outcome = product.command("xtal", *line.split(), **options)
        assert outcome.code == code, outcome
        (answer,) = outcome.records
        return answer

    return run


def test_a_verb_prints_one_object(xtal):
    assert xtal("symmetry quartz.cif --symprec 0.01")["symmetry"]["number"] == 152
    latin = QUARTZ_CIF.encode() + "# Å\n".encode("latin-1")
    assert xtal("load - --name=piped", stdin=latin)["document"]["name"] == "piped"


def test_standard_input_is_decoded_as_a_file_is_and_may_be_closed(xtal):
    assert xtal("load -", stdin=QUARTZ_CIF.encode("utf-16"))["document"]["n_sites"] == 2
    assert "empty" in xtal("load -", 2, preexec_fn=lambda: os.close(0))["message"]


@pytest.mark.parametrize("word", ["list_documents", "--help"])
def test_standard_output_may_be_closed(product, word):
    assert product.command("xtal", word, preexec_fn=lambda: os.close(1)).code == 0


def test_no_control_character_of_a_file_reaches_the_terminal(product):
    label = "O\x9b2J\x7f\x1b"
    outcome = product.command("xtal", "info", "-", stdin=QUARTZ_CIF.replace("O1", f"'{label}'"))
    assert outcome.out.strip().isprintable()
    assert outcome.records[0]["inspection"]["sites"][1]["label"] == label


def test_an_edit_changes_a_file_only_by_output(xtal, product):
    assert xtal("supercell quartz.cif --repeats 2 1 1")["summary"]["n_sites"] == 18
    assert os.listdir(product.workspace) == ["quartz.cif"]
    assert xtal("supercell --repeats 2x2x1 quartz.cif --output big.cif")["saved"]["format"] == "cif"
    assert Session().run("load", {"path": product.workspace / "big.cif"})["document"]["n_sites"] == 36
    assert (product.workspace / "quartz.cif").read_text() == QUARTZ_CIF


@pytest.mark.parametrize(
    ("line", "exit_code", "code", "cause"),
    [
        ("symetry quartz.cif", 1, "unknown_verb", "Did you mean symmetry?"),
        ("info", 1, "invalid_argument", "takes one FILE"),
        ("capabilities quartz.cif", 1, "invalid_argument", "takes no FILE"),
        ("pxrd quartz.cif --fwmh 1", 1, "invalid_argument", "Did you mean --fwhm?"),
        ("pxrd quartz.cif --fwhm", 1, "invalid_argument", "--fwhm needs a number"),
        ("pxrd none.cif --fwhm wide", 1, "invalid_argument", "not 'wide'"),
        ("pxrd quartz.cif --fwhm 1 --fwhm 2", 1, "invalid_argument", "given twice"),
        ("info quartz.cif --output a.cif", 1, "invalid_argument", "not a flag of info"),
        ("wrap quartz.cif --output-format cif", 1, "invalid_argument", "needs --output"),
        ("info -- --help", 2, "io", "Cannot read --help"),
        ("info -", 2, "invalid_input", "empty"),
        ("script quartz.cif", 2, "json", "not valid JSON"),
    ],
)
def test_a_failure_is_json_too(xtal, line, exit_code, code, cause):
    answer = xtal(line, exit_code)
    assert answer.keys() == {"code", "message"} and answer["code"] == code and cause in answer["message"]


def test_a_script_runs_every_verb_in_one_session(xtal):
    results = xtal("script -", stdin=script(*EXAMPLES))["results"]
    assert [answer["kind"] for answer in results] == KINDS
    assert [entry["origin"] for entry in results[-3]["entries"]] == ["script"] * 8


def test_a_script_is_checked_whole_and_stops_at_a_failure(xtal, product):
    load, save = ("load", {"path": "quartz.cif"}), ("save", {"path": "a.cif"})
    answer = xtal("script -", 1, stdin=script(load, save, ("rings", {"max_size": 99})))
    assert (answer["code"], answer["step"], answer["results"]) == ("invalid_argument", 3, [])
    answer = xtal("script -", 2, stdin=script(load, ("load", {"path": "none.cif"}), save))
    assert (answer["code"], answer["step"], len(answer["results"])) == ("io", 2, 1)
    assert "this shape" in xtal("script -", 2, stdin='{"verbs": [{"verb": "info", "args": {}}]}')["message"]
    assert os.listdir(product.workspace) == ["quartz.cif"]


def test_help_comes_from_the_table(product, capsys):
    overview = product.command("xtal").out
    assert "crystal xtal " in product.command("--help").out
    assert "Put xtal first" in product.command("--home", "h", "xtal", "enable").err
    for name, verb in VERBS.items():
        assert verb.summary in overview and _command.main([name, "-h"], str) == 0
        shown = capsys.readouterr().out
        assert verb.result in shown and all(_help.flag(each) in shown for each in _help.options(verb))


def test_no_other_command_loads_it(product):
    command = [sys.executable, "-X", "importtime", "-m", "crystalcode", "--help"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "crystalcode.cli.parse" in imported and "xtal" not in imported


def test_without_the_extra_it_says_how_to_get_it(product):
    def bare(*words):  # -S leaves out every installed package.
        command = [sys.executable, "-S", "-m", "crystalcode", "xtal", *words]
        return subprocess.run(command, cwd=ROOT, env=product.env, capture_output=True, text=True, input="")

    for words in ([], ["info", "a.cif"], ["mcp"], ["enable"], ["skill", "install"]):
        done = bare(*words)
        assert (done.returncode, done.stdout) == (3, "") and 'pip install ".[xtal]"' in done.stderr
    assert 'pip install ".[xtal]"' in bare("--help").stdout
    assert json.loads(bare("capabilities").stdout)["capabilities"]["verbs"] == list(VERBS)[:2]
    assert bare("disable").returncode == 0 and not (product.home / "tools").exists()
