"""Reads `keys.json`. An entry that is wrong is reported and left out, and the rest still hold."""

from __future__ import annotations

import re
from difflib import get_close_matches
from typing import Any

from crystalcode.base import document
from crystalcode.base.document import Node
from crystalcode.base.errors import UserError
from crystalcode.terminal.screen.keymap import Action, Keymap, is_on_empty, may_share_a_key, spelled
from display.input import keys as terminal_keys

VERSION = 1
_MODIFIERS = {"ctrl": terminal_keys.CTRL, "alt": terminal_keys.ALT, "shift": terminal_keys.SHIFT}
_ALIASES = {"control": "ctrl", "meta": "alt", "option": "alt", "esc": "escape", "return": "enter"}
_ALIASES |= {"space": " ", "del": "delete", "pgup": "pageup", "pgdn": "pagedown"}
_NAMED = {
    "enter",
    "tab",
    "escape",
    "backspace",
    *terminal_keys.LETTERS.values(),
    *terminal_keys.NUMBERS.values(),
}
_SENT_AS = {"ctrl+m": "Enter", "ctrl+i": "Tab", "ctrl+h": "Backspace", "ctrl+[": "Esc"}
# Ctrl+S and Ctrl+Q are flow control on some lines, and Vim's modes take Esc.
_ON_EVERY_TERMINAL = r"(alt\+)?enter|tab|f\d+|ctrl\+[a-prt-z]|alt\+[a-z0-9]"


def _key(value: Any) -> str:
    """The name that the decoder gives to a key as the operator wrote it."""
    if isinstance(value, str) and len(value) == 1 and value.isprintable():
        return value
    words = re.split(r"[+-](?=.)", value.lower().replace(" ", "")) if isinstance(value, str) else [""]
    *modifiers, base = (_ALIASES.get(word, word) for word in words)
    if not (
        _MODIFIERS.keys() >= set(modifiers) and (base in _NAMED or (len(base) == 1 and base.isprintable()))
    ):
        raise ValueError('a key, such as "ctrl+x", "alt+enter" or "f2"')
    key = terminal_keys.key(base, sum(_MODIFIERS[modifier] for modifier in set(modifiers)))
    assert key
    if key.name in _SENT_AS:
        raise ValueError(f"another key, because terminals send this one as {_SENT_AS[key.name]}")
    return "ctrl+@" if key.name == "ctrl+ " else key.name


def _keys(
    node: Node, action: Action, defaults: Keymap, chosen: dict[str, tuple[str, ...]]
) -> tuple[str, ...]:
    keys = ["ctrl+c"] if action.name == "interrupt" else []
    for entry in node.elements() if isinstance(node.value, list) else [node]:
        key = entry.require(_key)
        if key == "ctrl+c" and action.name != "interrupt":
            raise entry.error("cannot be Ctrl+C, which always interrupts")
        if len(key) == 1 and not is_on_empty(action):
            raise entry.error(f"cannot be {key!r}, which could then not be typed. Add ctrl+ or alt+")
        for name, taken in chosen.items():
            if key in taken and not may_share_a_key(action, defaults.actions[name]):
                raise entry.error(f"gives {spelled(key)} a second action, after {name}. Keep one")
        keys += [key, "ctrl+ "] if key == "ctrl+@" else [key]  # Ctrl+Space, in the old way and the new.
    return tuple(dict.fromkeys(keys))


def _action(name: str, node: Node, defaults: Keymap) -> Action:
    if action := defaults.actions.get(name.lower()):
        return action
    close = get_close_matches(name.lower()[:80], defaults.actions, 1)
    advice = (
        f"Write {close[0]}, if that is meant" if close else f"The actions are {', '.join(defaults.actions)}"
    )
    raise node.error(f"is not an action. {advice}")


def load(path: str, defaults: Keymap) -> tuple[Keymap, list[str]]:
    """The keymap in force, and what is wrong with the file."""
    try:
        root = document.load(path)
        root.require_version(VERSION)
        entries = root["bindings"].members(unique=True)
    except UserError as error:
        return defaults, [f"{error} Until then the keys are the usual ones."]
    strays = (node for name, node in root.members() if name.lower() in defaults.actions)
    problems = [*root.misspellings(("version", "bindings"))]
    problems += (node.remark('belongs inside "bindings"') for node in strays)
    chosen: dict[str, tuple[str, ...]] = {}
    for name, node in entries:
        try:
            action = _action(name, node, defaults)
            if action.name in chosen:
                raise node.error("is defined twice. Keep one")
            if node.value is not None:
                chosen[action.name] = _keys(node, action, defaults, chosen)
        except UserError as error:
            problems.append(f"{error} Until then that entry is left out.")
    actions = [*defaults.actions.values()]
    if not any(re.fullmatch(_ON_EVERY_TERMINAL, key) for key in Keymap(actions, chosen).keys["send"]):
        culprit = "send" if "send" in chosen else next(name for name in chosen if "enter" in chosen[name])
        problem = 'leaves send no key that every terminal has. Give send one, such as "alt+enter"'
        problems.append(f"{root['bindings'][culprit].remark(problem)} Until then Enter sends.")
        others = ((name, keys) for name, keys in chosen.items() if keys != ("enter",))
        chosen = {name: tuple(key for key in keys if key != "enter") for name, keys in others}
        chosen["send"] = ("enter", *chosen.get("send", ()))
    return Keymap(actions, chosen), problems
