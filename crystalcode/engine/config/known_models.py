"""What a model can do and costs, and the built-in catalogue of hosted models in known_models.json."""

from __future__ import annotations

import json
import os
import re
from collections import UserDict
from functools import cache, cached_property

from crystalcode.base import disk
from crystalcode.base.record import Record
from crystalcode.conversation import CacheWritingUsage, Json, Usage

PATH = os.path.join(os.path.dirname(__file__), "known_models.json")
BRANDS = ("claude", "deepseek", "gemini", "gpt")  # How the listed ids start.


class Prices(Record):
    """Dollars for a million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    long_from: int = 0  # A prompt of more tokens than this is billed at `long`.
    long: Prices | None = None

    def of(self, usage: Usage) -> float:
        if self.long and usage.input > self.long_from:
            return self.long.of(usage)
        read, written = usage.cached or 0, usage.cache_written if isinstance(usage, CacheWritingUsage) else 0
        prompt = (
            (usage.input - read - written) * self.input + read * self.cache_read + written * self.cache_write
        )
        return (prompt + usage.output * self.output) / 1e6


class Model(Record):
    window: int | None  # None where nothing is known of it.
    budgets: tuple[int, ...] = ()
    max_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    thinking: bool = False
    efforts: tuple[str, ...] = ()
    can_stop_thinking: bool = True
    tiers: tuple[str, ...] = ()
    speeds: tuple[str, ...] = ()
    images: bool = False
    text_tools: bool = False
    prices: Prices | None = None
    audio: bool = False
    video: bool = False

    def with_facts(self, facts: Json) -> Model:
        """The facts are as the catalogue and a provider's model list give them: by field, with lists."""
        fields: Json = {name: tuple(v) if isinstance(v, list) else v for name, v in facts.items()}
        if "prices" in fields:
            start, *dearer = fields.pop("long_prices", (0,))
            long = Prices(*dearer) if dearer else None
            fields["prices"] = Prices(*fields["prices"])._replace(long_from=start, long=long)
        model = self._replace(**fields)
        return model if max(model.budgets, default=0) <= (model.window or 0) else model._replace(budgets=())


@cache
def _catalogue() -> dict[str, dict[str, Model]]:
    listed = json.loads(disk.read_bytes(PATH, os.path.getsize(PATH)))
    return {
        provider: {name: Model(None).with_facts(facts) for name, facts in models.items()}
        for provider, models in listed.items()
    }


class Listed(UserDict[str, Model]):
    """One provider's models, newest first. The file is read only when they are needed."""

    def __init__(self, provider: str) -> None:
        self._provider = provider

    @cached_property
    def data(self) -> dict[str, Model]:  # type: ignore[override]
        return _catalogue()[self._provider]


class IdParts(Record):
    """`us.anthropic.claude-opus-4-5-20251101-v1:0` is the brand claude, version (4, 5), of the line opus."""

    brand: str
    version: tuple[int, ...]
    line: tuple[str, ...]


def parts_of_id(name: str) -> IdParts:
    plain = re.sub(r"^(.*/)?([a-z]+\.)*", "", name.lower())
    plain = re.sub(r"-(\d{4}-\d\d-\d\d|\d{8}|latest)\b.*|(-v\d)?[:@\[].*", "", plain)
    brand, _, rest = plain.partition("-")
    version = re.search(r"(?:^|-)v?(\d)(?:[.-](\d\d?))?(?![\d.]|[a-np-z])", rest)
    others = rest if version is None else f"{rest[: version.start()]}-{rest[version.end() :]}"
    numbers = (int(version[1]), int(version[2] or 0)) if version else ()
    return IdParts(brand, numbers, tuple(filter(None, others.split("-"))))


def relative(name: str) -> tuple[str, Model] | None:
    """The listed model that is most like this one. It has prices only if it is the same model."""
    if not any(brand in name.lower() for brand in BRANDS):
        return None
    own = parts_of_id(name)
    family = [
        (other, listed, model)
        for models in _catalogue().values()
        for listed, model in models.items()
        if (other := parts_of_id(listed)).brand == own.brand
    ]
    if same := next(((listed, model) for other, listed, model in family if other == own), None):
        return same
    family = [member for member in family if member[0].version]
    if not own.version:  # Such as gemini-flash-latest.
        family = [member for member in family if own.line and member[0].line[: len(own.line)] == own.line]
    elif own.version[:1] <= max((other.version[:1] for other, _, _ in family), default=()):
        family = [member for member in family if member[0].version[:1] == own.version[:1]]
    if not family:
        return None

    def likeness(other: IdParts) -> tuple[object, ...]:
        is_earlier = other.version <= own.version or not own.version
        nearness = other.version if is_earlier else tuple(-number for number in other.version)
        return is_earlier, len(set(other.line) & set(own.line)), nearness, -len(other.line)

    _, listed, model = max(family, key=lambda member: likeness(member[0]))
    return listed, model._replace(prices=None)
