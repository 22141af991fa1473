import pytest

from crystalcode.terminal.screen import keymap_file
from crystalcode.terminal.screen.keys import BINDINGS, DEFAULT_KEYMAP
from display.composer.field import EDITING

# Users' files hold these, so none may go.
RELEASED_NAMES = """
    send new-line interrupt exit escape complete next-mode up down search-history paste-image quick-prompts
    child-agents editor evidence page-up page-down scroll-up scroll-down scroll-to-start scroll-to-end find
    background show-reads show-commands help repaint suspend left right delete-back delete line-start line-end
    word-left word-right cut-to-space cut-word-back cut-word cut-to-start cut-to-end put-back swap undo
"""


def load(tmp_path, entries, version=1):
    path = tmp_path / "keys.json"
    path.write_text(f'\ufeff{{"Version": {version}, // Mine.\n"Bindings": {{\n{entries}\n}}}}')
    return keymap_file.load(str(path), DEFAULT_KEYMAP)


def test_names_are_unique_and_stay():
    assert len(DEFAULT_KEYMAP.actions) == len(BINDINGS) + len(EDITING)
    assert set(RELEASED_NAMES.split()) <= DEFAULT_KEYMAP.actions.keys()


def test_a_key_leaves_its_usual_action_unless_they_can_share_it(tmp_path):
    keymap, problems = load(
        tmp_path, '"Editor": ["Control-E", "Shift+Alt+x"], "swap": "ctrl+f", "interrupt": "f2",'
    )
    assert problems == [] and keymap.keys["editor"] == ("ctrl+e", "alt+X")
    assert keymap.keys["line-end"] == ("end",) and keymap.keys["interrupt"] == ("ctrl+c", "f2")
    assert (keymap.bindings["ctrl+f"].name, keymap.edits["ctrl+f"].name) == ("find", "swap")
    assert ("Ctrl+E, Alt+Shift+X", "Write in your editor") in keymap.help_rows()


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ('"edtor": "f3"', "edtor is not an action. Write editor"),
        ('"editor": ["f3", "hyper+x"]', "editor[1] must be a key"),
        ('"editor": 3', "editor must be a key"),
        ('"editor": ""', "editor must be a key"),
        ('"editor": "ctrl+m"', "editor must be another key"),
        ('"editor": "e"', "editor cannot be 'e'"),
        ('"editor": "ctrl+c"', "editor cannot be Ctrl+C"),
        ('"editor": "f2"', "editor gives F2 a second action"),
        ('"UNDO": "f3"', "UNDO is defined twice"),
        ('"send": []', "send leaves send no key"),
        ('"send": "shift+enter"', "send leaves send no key"),
        ('"editor": "enter"', "editor leaves send no key"),
    ],
)
def test_a_wrong_entry_is_named_and_the_rest_hold(tmp_path, entry, said):
    keymap, [problem] = load(tmp_path, f'"undo": "f2",\n{entry}')
    assert f"keys.json, line 4: Bindings.{said}" in problem
    assert keymap.keys["undo"] == ("f2",) and keymap.keys["editor"] == ("f8",)
    assert (keymap.bindings["enter"].name, keymap.bindings["ctrl+c"].name) == ("send", "interrupt")


@pytest.mark.parametrize(
    ("entries", "version", "said"), [("oops", 1, "line 3"), ('"undo": "f2"', 2, "newer")]
)
def test_a_file_that_cannot_be_read_leaves_the_usual_keys(tmp_path, entries, version, said):
    keymap, [problem] = load(tmp_path, entries, version)
    assert keymap is DEFAULT_KEYMAP and said in problem
