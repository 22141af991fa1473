"""The table, the checks on arguments, documents and their logs, and files."""

import json
import os
import re
import subprocess
import sys

import jsonschema
import pytest

import crystalcode.xtal
from crystalcode.xtal import (
    VERBS,
    Session,
    XtalError,
    _limits,
    _open_documents,
    _parameters,
    _science,
    _verbs,
)
from crystalcode.xtal._session import perform
from tests.support.product import files_limited_to
from tests.xtal.crystals import lower
from tests.xtal.sessions import EXAMPLES, KINDS, QUARTZ_CIF, refusal

DOUBLE = {"repeats": [2, 1, 1]}


@pytest.fixture
def session(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "quartz.cif").write_text(QUARTZ_CIF)
    made = Session()
    made.run("load", {"path": "quartz.cif"})
    return made


def atoms(session, **arguments):
    return session.run("diagnostics", arguments)["report"]["n_atoms"]


def test_the_public_names():
    assert crystalcode.xtal.__all__ == ["VERBS", "Parameter", "Session", "Verb", "XtalError"]
    assert [name for name in dir(Session) if not name.startswith("_")] == ["run"]
    assert " ".join(name + "*" * verb.mutation for name, verb in VERBS.items()) == (
        "capabilities list_documents load save info diagnostics supercell* wrap* hydrogens* prepare* "
        "resolve_disorder* remove_solvent* delete_atoms* symmetry bonds "
        "rings pxrd porosity uff_energy optimize* render undo* redo* history changes close"
    )


def test_the_table_and_every_front_end_load_no_science_library():
    modules = ", ".join(f"crystalcode.xtal.{name}" for name in ("_command", "_mcp", "_tool_set", "_install"))
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "scipy", "gemmi", "spglib", "ase", "PIL"} & set(loaded.split())


@pytest.mark.parametrize("verb", VERBS.values(), ids=VERBS)
def test_a_row_agrees_with_itself(verb):
    jsonschema.Draft202012Validator.check_schema(schema := _verbs.schema(verb))
    jsonschema.validate(verb.example["arguments"], schema)
    assert verb.example["verb"] == verb.name and len(schema["properties"]) == len(verb.parameters)
    assert ("document" in schema["properties"]) == (verb.name not in list(VERBS)[:3])
    for each in verb.parameters:
        if each.default is not None:
            assert not each.required and _parameters.checked(each, each.default) is not None


def keys(value):
    if isinstance(value, dict):
        return set(value).union(*map(keys, value.values()))
    return set().union(*map(keys, value)) if isinstance(value, list) else set()


def test_every_example_gives_the_fields_that_its_row_promises(session):
    session.run("load", {"text": QUARTZ_CIF})  # One stays open after the last example.
    for (name, arguments), kind in zip(EXAMPLES, KINDS, strict=True):
        answer = session.run(name, arguments)
        promised = set(re.findall(r"\b[a-z_][a-z_0-9]*\b", VERBS[name].result.partition(":")[2]))
        assert answer["kind"] == kind and promised <= keys(answer), name
        assert json.loads(json.dumps(answer, allow_nan=False)) == answer
        if name in ("supercell", "delete_atoms"):
            session.run("undo")  # Quartz itself, with its symmetry, is quicker.


@pytest.mark.parametrize(
    ("verb", "arguments", "expected"),
    [
        ("suprecell", {"x": 1}, "unknown_verb: There is no verb 'suprecell'. Did you mean supercell?"),
        (["load"], {}, "unknown_verb"),
        ("info", [], "invalid_argument: The arguments of info must be an object"),
        ("info", {"document": "salt"}, "unknown_document: No open document is named 'salt'. The open ones"),
        ("rings", {"document": "salt", "max_size": 2}, "max_size must be an integer from 3 to 24, not 2"),
        ("rings", {"maxsize": 4, "document": 1}, "no parameter 'maxsize'. Did you mean max_size?"),
        ("pxrd", {"radiation": "neutrons"}, "radiation must be one of cu-ka"),
        ("render", {"format": "gif"}, "format must be one of svg, png"),
        ("load", {"path": "~\ud800/a.cif"}, "io: Cannot find"),
        ("rings", {"max_size": 4.5}, "max_size must be"),
        ("rings", {"max_size": "4"}, "max_size must be"),
        ("supercell", {}, "invalid_argument: supercell needs repeats"),
        ("supercell", {"repeats": [2, 2]}, "repeats must be three integers"),
        ("supercell", {"repeats": [2, 0, 2]}, "repeats must be"),
        ("supercell", {"repeats": [True, 1, 1]}, "repeats must be"),
        ("supercell", {"repeats": [10**400, 1, 1]}, "repeats must be"),
        ("supercell", {"repeats": [10**6] * 3}, "limit_exceeded"),
        ("symmetry", {"symprec": float("nan")}, "symprec must be"),
        ("pxrd", {"two_theta_min": 90}, "two_theta_min must be below two_theta_max, which is 80"),
        ("pxrd", {"radiation": "sun"}, "radiation must be one of cu-ka, "),
        ("porosity", {"spacing": 0.001}, "limit_exceeded"),
        ("render", {"width": 4097}, "invalid_argument: width must be an integer from 32 to 4,096"),
        ("load", {}, "either path or text"),
        ("load", {"path": "quartz.cif", "text": "x"}, "either path or text"),
        ("load", {"path": "a\0b"}, "invalid_argument: path must be"),
        ("load", {"path": "\ud800"}, "io: Cannot read"),
        ("load", {"path": "none.cif"}, "io: Cannot read none.cif: No such file"),
        ("load", {"path": "."}, "io: Cannot read .: it is a folder"),
        ("load", {"path": os.devnull}, "io: Cannot read /dev/null: it is a pipe, a socket or a device"),
        ("load", {"text": "data_x\n_cell_length_a", "name": "quartz"}, "invalid_input"),
        ("load", {"text": QUARTZ_CIF.replace("Si", "Qq")}, "invalid_input"),
        ("save", {"path": "no/such.cif"}, "io: Cannot write no/such.cif"),
        ("save", {"path": "new.cif/", "format": "cif"}, "it is a folder"),
    ],
)
def test_a_refusal_has_its_code_and_changes_nothing(session, verb, arguments, expected):
    assert expected in refusal(session, verb, arguments)
    assert os.listdir() == ["quartz.cif"]


def test_null_is_not_given_and_a_whole_float_is_an_integer(session, tmp_path):
    assert session.run("rings", {"max_size": 6.0, "document": None})["max_size"] == 6
    assert session.run("render", {"path": tmp_path / "a.PNG"})["format"] == "png"
    assert (tmp_path / "a.PNG").read_bytes().startswith(b"\x89PNG")


def test_names_and_the_active_document(session):
    loads = [{"path": "quartz.cif"}, {"text": QUARTZ_CIF}, {"path": "quartz.cif"}]
    assert [session.run("load", each)["document"]["name"] for each in loads] == [
        "quartz-2",
        "structure",
        "quartz-3",
    ]
    session.run("supercell", {**DOUBLE, "document": "quartz"})
    assert (atoms(session), atoms(session, document="quartz")) == (9, 18)
    replaced = session.run("load", {"text": QUARTZ_CIF, "name": "quartz"})
    assert replaced["warnings"] == ["The unsaved edits of quartz are gone."]
    assert not session.run("history")["can_undo"]
    assert [session.run("close")["active"] for _ in range(4)] == ["quartz-3", "structure", "quartz-2", None]
    assert refusal(session, "info").startswith("no_document")


def test_undo_redo_and_dirty(session):
    def dirty():
        return session.run("list_documents")["documents"][0]["dirty"]

    original = session.run("info")
    assert not session.run("undo")["applied"] and not dirty()
    assert session.run("supercell", DOUBLE)["summary"]["dirty"]
    session.run("save", {"path": "double.cif"})
    assert not dirty()
    undone = session.run("undo")
    assert (undone["applied"], undone["entries"], undone["can_redo"]) == (True, [], True)
    assert session.run("info") == original and dirty()
    assert session.run("redo")["entries"] == [{"description": "Make a 2x1x1 supercell", "origin": "agent"}]
    assert atoms(session) == 18 and not dirty() and not session.run("redo")["applied"]
    session.run("undo")
    session.run("wrap")
    assert not session.run("history")["can_redo"] and dirty()


def test_bursts(session):
    for origin in ("agent", "agent", "user", "script", "agent"):
        session.run("wrap", origin=origin)

    def bursts():
        return [(each["start"], each["len"], each["undo_steps"]) for each in session.run("changes")["bursts"]]

    assert bursts() == [(0, 2, None), (4, 1, 1)]
    for _ in range(3):
        session.run("undo")
    assert bursts() == [(0, 2, 2)]
    with pytest.raises(XtalError, match="origin"):
        session.run("wrap", origin="me")


def test_history_is_bounded_by_steps_and_by_atoms_but_keeps_the_last_edit(session, monkeypatch):
    monkeypatch.setattr(_open_documents, "MAX_STEPS", 3)
    assert ["warnings" in session.run("wrap") for _ in range(5)] == [False] * 3 + [True] * 2
    assert len(session.run("history")["entries"]) == 3
    session.run("undo")
    monkeypatch.setattr(_open_documents, "MAX_REMEMBERED_ATOMS", 5)
    session.run("load", {"path": "quartz.cif"})
    session.run("supercell", DOUBLE)
    session.run("supercell", DOUBLE)
    old = session.run("history", {"document": "quartz"})
    assert not old["can_undo"] and not old["can_redo"]
    assert [session.run("undo")["applied"] for _ in range(2)] == [True, False] and atoms(session) == 18


@pytest.mark.parametrize(("what", "most"), [(_limits.OPEN_DOCUMENTS, 1), (_limits.OPEN_ATOMS, 10)])
def test_what_is_open_is_bounded(session, monkeypatch, what, most):
    lower(monkeypatch, what, most, most)
    assert "Close a document first" in refusal(session, "load", {"path": "quartz.cif"})


def test_limit_profiles(session, monkeypatch):
    lower(monkeypatch, _limits.ATOMS, 10, 20)

    def outcome(profile, copies):
        own = Session(limits=profile)
        own.run("load", {"path": "quartz.cif"})
        try:
            return "warns" if "warnings" in own.run("supercell", {"repeats": [copies, 1, 1]}) else "fine"
        except XtalError as error:
            return error.code

    assert [outcome("standard", n) for n in (1, 2, 3)] == ["fine", "warns", "limit_exceeded"]
    assert [outcome("generous", n) for n in (2, 4, 5)] == ["fine", "warns", "limit_exceeded"]
    assert outcome("warn_only", 9) == "warns"
    with pytest.raises(XtalError, match="one of standard"):
        Session(limits="none")


def test_an_edit_that_was_abandoned_or_overtaken_is_dropped(session, monkeypatch):
    for verb, arguments in (("wrap", {}), ("save", {"path": "late.cif"})):
        with pytest.raises(XtalError, match="interrupted"):
            perform(session, verb, arguments, abandoned=lambda: True)
    wrap = _science.EDITS["wrap"]
    monkeypatch.setitem(
        _science.EDITS, "wrap", lambda *given: session.run("supercell", DOUBLE) and wrap(*given)
    )
    with pytest.raises(XtalError, match="meanwhile"):
        session.run("wrap")
    assert (
        atoms(session) == 18
        and len(session.run("history")["entries"]) == 1
        and os.listdir() == ["quartz.cif"]
    )


def test_a_pipe_is_neither_read_nor_replaced_and_a_huge_file_is_not_read(session):
    os.mkfifo("pipe.cif")
    assert all("it is a pipe" in refusal(session, verb, {"path": "pipe.cif"}) for verb in ("load", "save"))
    with open("huge.cif", "wb") as file:
        file.truncate(10**11)
    assert "100,000,000,000 bytes of input" in refusal(session, "load", {"path": "huge.cif"})


def test_a_save_that_fails_part_way_leaves_the_old_file(session, tmp_path):
    session.run("supercell", DOUBLE)
    with files_limited_to(100):
        assert refusal(session, "save", {"path": "quartz.cif"}).startswith("io: Cannot write")
    assert os.listdir() == ["quartz.cif"] and (tmp_path / "quartz.cif").read_text() == QUARTZ_CIF


def test_a_save_follows_a_link_and_keeps_the_permissions(session, tmp_path):
    os.symlink("quartz.cif", "link.cif")
    os.chmod("quartz.cif", 0o640)
    written = session.run("save", {"path": "link.cif"})["bytes"]
    status = os.stat("quartz.cif")
    assert os.path.islink("link.cif") and (status.st_size, status.st_mode & 0o777) == (written, 0o640)
    if os.geteuid():
        os.chmod("quartz.cif", 0o440)
        assert "read-only" in refusal(session, "save", {"path": "quartz.cif"})


def test_capabilities_follow_the_installation(monkeypatch):
    found = Session().run("capabilities")["capabilities"]
    assert found["verbs"] == list(VERBS) and found["engines"] == [] and "cif" in str(found["formats"])
    assert [bundle["available"] for bundle in found["bundles"]] == [True] * 6
    monkeypatch.setitem(sys.modules, "spglib", None)
    found = Session().run("capabilities")["capabilities"]
    assert (found["verbs"], found["formats"], found["features"]) == (list(VERBS)[:2], [], [])
    assert "lacks spglib. In your clone" in refusal(Session(), "load", {"text": QUARTZ_CIF})


def test_a_library_that_is_there_but_broken_is_named(session, monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy.spatial", None)
    assert refusal(session, "porosity").startswith(
        "unknown_verb: porosity needs a library that does not load"
    )
