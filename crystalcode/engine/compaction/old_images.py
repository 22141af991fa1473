"""Chooses the old images that leave the model's context. The log and the media folder keep them.

Each change to the context voids the provider's cache from there on, so images leave several at a time.
"""

from __future__ import annotations

from crystalcode.conversation import Message
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.store import media, model_context
from crystalcode.engine.store.thread import Thread

_SHARE_KEPT = 2 / 3  # Of `maxBytes`, once that is passed.


def due(thread: Thread, settings: Settings) -> list[int]:
    """The images to leave out before the next request: none, until there are too many or too large."""
    sizes = _sizes(thread, settings)
    is_too_much = sum(sizes.values()) > settings.trim_bytes
    if len(sizes) <= settings.trim_keep + settings.trim_slack and not is_too_much:
        return []
    return _surplus(thread, sizes, settings.trim_keep, settings.trim_bytes * _SHARE_KEPT)


def all_but(count: int, thread: Thread, settings: Settings) -> list[int]:
    """The images to leave out so that only that many of the newest stay."""
    return _surplus(thread, _sizes(thread, settings), count, float("inf"))


def _sizes(thread: Thread, settings: Settings) -> dict[int, int]:
    """The bytes of each image that may leave, by its number, oldest first."""
    numbers = model_context.image_numbers(thread.items)
    messages = (item for item in thread.items if isinstance(item, Message))
    spared = set() if settings.trim_own else set(model_context.image_numbers(messages))
    return {n: media.size(settings.home, thread.state, n) for n in numbers if n not in spared}


def _surplus(thread: Thread, sizes: dict[int, int], count: int, room_bytes: float) -> list[int]:
    """The images beyond the newest that fit. None leaves before the model has seen it."""
    unseen = model_context.image_numbers(thread.items[model_context.latest_round(thread.items) :])
    leaving = []
    for number, size in reversed(sizes.items()):
        count, room_bytes = count - 1, room_bytes - size
        if (count < 0 or room_bytes < 0) and number not in unseen:
            leaving.append(number)
    return leaving[::-1]
