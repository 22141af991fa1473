"""`crystal models`: the models of every provider that has its key here, or needs none."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from crystalcode.base.streams import Out
from crystalcode.base.wording import printable, short_count
from crystalcode.cli.flag_values import is_ruled
from crystalcode.cli.session_flags import choice_of
from crystalcode.engine.config.catalog import Catalog
from crystalcode.engine.config.home import Home
from crystalcode.engine.config.known_models import Model
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.models import offered, selector
from crystalcode.terminal import detect

_COLUMNS = ("", "Provider", "Model", "Window", "Output", "Images", "Thinking", "$ in", "$ out")


def run(given: dict[str, Any]) -> int:
    ruled = is_ruled(given)
    home = Home(given.get("--home"))
    settings = Settings(home)
    catalog, asked = Catalog(home, settings.root), choice_of(given)
    located, current = selector.locate(selector.with_environment(asked), catalog, settings)
    is_narrowed = bool(asked.provider or asked.base_url)
    endpoints = [*located, *(each for each in catalog.endpoints if not is_narrowed and each not in located)]
    with ThreadPoolExecutor() as pool:
        found = list(pool.map(partial(offered.models, home, located), endpoints))
    rows, left_out = [], dict[str, list[str]]()
    for endpoint, models in zip(endpoints, found, strict=True):
        if isinstance(models, str):
            left_out.setdefault(models, []).append(endpoint.provider)
        else:
            marks = {current: "*"} if endpoint is located[0] else {}
            rows += [
                (marks.get(name, ""), endpoint.provider, name, *_facts(each)) for name, each in models.items()
            ]
    table = detect.table_text(_COLUMNS, rows, ruled) if rows else "No model can be used yet.\n"
    remarks = (
        ["Prices are list prices in dollars for a million tokens."] if any(row[-1] for row in rows) else []
    )
    remarks += [f"Not {', '.join(dict.fromkeys(names))}: {why}" for why, names in left_out.items()]
    Out().write(table + printable("".join(f"{remark}\n" for remark in remarks)))
    return 0


def _facts(each: Model) -> tuple[str, ...]:
    sizes = (
        short_count(size) if size else ""
        for size in (min(each.budgets, default=each.window), each.max_tokens)
    )
    efforts = "-".join(dict.fromkeys([*each.efforts[:1], *each.efforts[-1:]])) or "yes"
    prices = (f"{price:g}" for price in each.prices[:2]) if each.prices else ("", "")
    return *sizes, "yes" if each.images else "", efforts if each.thinking else "", *prices
