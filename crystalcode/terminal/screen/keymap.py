"""Which keys do which action: the defaults, or those with the operator's changes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from display.composer.field import Edit
from display.light_typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from crystalcode.terminal.screen.state import ScreenState

_DEFAULT_KEYS_IN_HELP = 2  # The rest are other terminals' ways to send the same.
_SELF_EVIDENT = ("left", "right", "delete-back", "delete")  # Help has them only once they are changed.


class Binding(NamedTuple):
    name: str  # Users' files of bindings hold it, so it never changes.
    keys: tuple[str, ...]
    meaning: str
    action: Callable[[ScreenState], object]
    on_empty: bool = False  # With a draft, the key edits it.
    anywhere: bool = False  # Even under an overlay.


Action = Binding | Edit


def spelled(key: str) -> str:
    """A key as help writes it."""
    if len(key) == 1:
        return key
    if key[-1].isupper():
        key = f"{key[:-1]}shift+{key[-1]}"
    return key.title().replace("Escape", "Esc").replace("Page", "Page ").replace("+ ", "+Space")


def is_on_empty(action: Action) -> bool:
    return isinstance(action, Binding) and action.on_empty


def may_share_a_key(one: Action, other: Action) -> bool:
    """One of them edits the draft, and the other needs it empty."""
    return any(isinstance(a, Edit) and is_on_empty(b) for a, b in ((one, other), (other, one)))


class Keymap:
    def __init__(
        self, actions: Sequence[Action], chosen: Mapping[str, tuple[str, ...]] | None = None
    ) -> None:
        """`chosen` gives some actions other keys, which the rest then lose."""
        self.actions = {action.name: action for action in actions}
        self.keys = {action.name: self._keys_of(action, chosen or {}) for action in actions}
        pairs = [(key, action) for action in actions for key in self.keys[action.name]]
        self.bindings = {key: action for key, action in pairs if isinstance(action, Binding)}
        self.edits = {key: action for key, action in pairs if isinstance(action, Edit)}

    def _keys_of(self, action: Action, chosen: Mapping[str, tuple[str, ...]]) -> tuple[str, ...]:
        rivals = (keys for name, keys in chosen.items() if not may_share_a_key(action, self.actions[name]))
        taken = {key for keys in rivals for key in keys}
        return chosen.get(action.name, tuple(key for key in action.keys if key not in taken))

    def help_rows(self) -> list[tuple[str, ...]]:
        rows: list[tuple[str, ...]] = []
        for name, action in self.actions.items():
            keys = self.keys[name]
            if keys == action.keys:
                keys = () if name in _SELF_EVIDENT else keys[:_DEFAULT_KEYS_IN_HELP]
            shown = [*map(spelled, keys)]
            if name == "new-line":
                shown.append(f"\\ {spelled(self.keys['send'][0])}")
            if shown:
                rows.append((", ".join(shown), action.meaning))
        return rows
