"""A model request as plugins see it, and what they may make of it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from crystalcode import api
from crystalcode.conversation import (
    MARK,
    MARKER,
    Image,
    Item,
    Message,
    Opaque,
    Reasoning,
    ToolCall,
    ToolResult,
    unmarked,
    well_formed,
)
from crystalcode.engine.extensions.plugins.plugin import Illegal
from crystalcode.providers.target import Request

# How many of its first fields are text.
_TEXT_FIELDS = {Message: 2, Reasoning: 1, ToolCall: 3, ToolResult: 2}


def image_numbers(items: Iterable[Item]) -> set[int]:
    texts = (item.text for item in items if not isinstance(item, ToolCall) and MARK in item.text)
    return {int(number) for text in texts for number in re.findall(MARKER, text)}


class _Images(Mapping[int, Image]):
    """Each is read from the disk only when it is asked for."""

    def __init__(self, items: Sequence[Item], load: Callable[[int], Image | None]) -> None:
        self._items = items
        self._load = load

    @cached_property
    def _numbers(self) -> list[int]:
        return sorted(image_numbers(self._items))

    def __getitem__(self, number: int) -> Image:
        if number not in self._numbers or (image := self._load(number)) is None:
            raise KeyError(number)
        return image

    def __iter__(self) -> Iterator[int]:
        return iter(self._numbers)

    def __len__(self) -> int:
        return len(self._numbers)


def outward(request: Request, purpose: str = "") -> api.ModelRequest:
    items = tuple(request.items)
    images = _Images(items, request.image) if request.image else {}
    return api.ModelRequest(items, request.system, request.tools, images, purpose)


def checked_items(given: Any) -> list[Item]:
    """Checks the items that a plugin gave. Raises Illegal."""
    items = list(given)
    for index, item in enumerate(items):
        count = _TEXT_FIELDS.get(type(item))
        if not (count and all(isinstance(field, str) for field in item[:count])):
            raise Illegal("gave an item that is no well-formed Message, Reasoning, ToolCall or ToolResult")
        if isinstance(item, Message) and item.role not in ("user", "assistant", "summary"):
            raise Illegal(f"gave a message the role {item.role[:40]!r}")
        if not isinstance(getattr(item, "state", None), Opaque | None):
            raise Illegal("made up an item's state")
        if (texts := tuple(map(well_formed, item[:count]))) != item[:count]:
            items[index] = type(item)(*texts, *item[count:])
    return items


def _keeping(items: list[Item], kept: Any, load: Callable[[int], Image | None] | None) -> list[Item]:
    """An image that was taken out of `images` is dropped, as if its marker had been."""
    if isinstance(kept, _Images):
        return items
    if any(load is None or load(number) != image for number, image in kept.items()):
        raise Illegal("added or replaced an image")

    def dropped(text: str) -> str:
        return re.sub(MARKER, lambda match: match[0] if int(match[1]) in kept else unmarked(match[0]), text)

    return [
        item._replace(text=dropped(item.text)) if load and isinstance(item, Message | ToolResult) else item
        for item in items
    ]


def _returned(before: Request, after: Any) -> tuple[str, list[Item]]:
    """What a provider signed is void for an item that has changed."""
    if not (isinstance(after, api.ModelRequest) and isinstance(after.system, str)):
        raise Illegal("returned no ModelRequest")
    if tuple(after.tools) != before.tools:
        raise Illegal("changed the tools")
    signed = {
        id(item.state): item for item in before.items if not isinstance(item, ToolResult) and item.state
    }
    return well_formed(after.system), [
        item
        if isinstance(item, ToolResult) or not item.state or signed.get(id(item.state)) == item
        else item._replace(state=None)
        for item in _keeping(checked_items(after.items), after.images, before.image)
    ]


def transformed(before: Request, after: Any) -> Request:
    system, items = _returned(before, after)
    if system != before.system or len(items) != len(before.items):
        raise Illegal("changed the system text, or added or removed an item")
    for old, new in zip(before.items, items, strict=True):
        if old == new and type(old) is type(new):
            continue
        same_result = (
            isinstance(old, ToolResult) and isinstance(new, ToolResult) and new._replace(text=old.text) == old
        )
        same_speaker = (
            isinstance(old, Message) and isinstance(new, Message) and old.role == new.role != "summary"
        )
        if not (same_result or same_speaker):
            raise Illegal("changed more than the text of a message or a tool result")
        if image_numbers([new]) - image_numbers([old]):
            raise Illegal("added an image")
    return before._replace(items=items)


def rebuilt(before: Request, after: Any, known_images: Mapping[str, object]) -> Request:
    system, items = _returned(before, after)
    for kind in (ToolCall, ToolResult):
        ids = [item[0] for item in items if isinstance(item, kind)]
        if len(set(ids)) < len(ids):
            raise Illegal("repeated a call's id")
    if not items:
        raise Illegal("left no item")
    called: set[str] = set()
    for item in items:  # Some protocols cannot even write a result without its call's name.
        if isinstance(item, ToolCall):
            called.add(item.id)
        elif isinstance(item, ToolResult) and item.call_id not in called:
            raise Illegal("left a tool result that no call precedes")
    own = set(map(id, before.items))
    if any(isinstance(item, Reasoning) and not item.text.strip() and id(item) not in own for item in items):
        raise Illegal("gave empty reasoning")
    for number in image_numbers(items) - image_numbers(before.items):
        if str(number) not in known_images or before.image is None:
            raise Illegal(f"added image {number}, which the session lacks or the request cannot carry")
    return before._replace(system=system, items=items)
