"""Rewrites the built-in catalogue of models from two public sources, and prints where they disagree.

    python docs/refresh_models.py

It needs pip and npm, and fetches genai-prices and @earendil-works/pi-ai into a temporary folder. Abilities
come from the second, which alone has them. Where prices differ the higher is kept, so an estimate errs high.
"""

from __future__ import annotations

import json
import re
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from crystalcode.engine.config import known_models
from crystalcode.engine.config.settings import STARTER
from crystalcode.providers.target import EFFORTS

Json = dict[str, Any]
# Our name for a provider, and the sources'.
PROVIDERS = {"deepseek": "deepseek", "openai": "openai", "anthropic": "anthropic", "gemini": "google"}
SPECIAL = r"healthcare|cyber|daybreak|robotics|customtools|-latest|-\d{8}$|-\d{4}-\d\d-\d\d$"
RATES = ("input", "output", "cacheRead", "cacheWrite")


def fetched(folder: Path) -> tuple[dict[str, list[Json]], dict[str, Any]]:
    """pi-ai's chat models and genai-prices' providers, each by provider."""
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "-t", folder, "genai-prices"], check=True)
    subprocess.run(["npm", "pack", "--silent", "@earendil-works/pi-ai@latest"], cwd=folder, check=True)
    described = {}
    with tarfile.open(next(folder.glob("*.tgz"))) as archive:
        for name in PROVIDERS.values():
            file = archive.extractfile(f"package/dist/providers/data/{name}.json")
            assert file
            described[name] = [
                m for api in json.load(file).values() for m in api.values() if m["type"] == "chat"
            ]
    sys.path.insert(0, str(folder))
    from genai_prices.data import providers

    return described, {provider.id: provider for provider in providers}


def second_opinion(provider: Any, name: str) -> Json | None:
    """A window and prices, as genai-prices has them now."""
    if not (model := provider.find_model(name)):
        return None
    prices = model.get_prices(datetime.now(timezone.utc))
    rates = (prices.input_mtok, prices.output_mtok, prices.cache_read_mtok, prices.cache_write_mtok)
    return {"window": model.context_window, "prices": [float(getattr(r, "base", r) or 0) for r in rates]}


def abilities(model: Json) -> Json:
    found = {"window": model["contextWindow"], "max_tokens": model["maxTokens"]}
    found["images"] = "image" in model["input"]
    if model["reasoning"]:
        # An effort that is not named is taken, but for the two highest; null rules one out.
        levels = {**dict.fromkeys((*EFFORTS[:4], "off"), True), **model.get("thinkingLevelMap", {})}
        efforts = [effort for effort in EFFORTS if levels.get(effort)]
        if model["id"].startswith("claude"):  # Its protocol has no such effort.
            efforts = [effort for effort in efforts if effort != "minimal"]
        found |= {"thinking": True, "efforts": efforts, "can_stop_thinking": bool(levels["off"])}
    return found


def entry(model: Json, other: Json) -> tuple[Json, list[str]]:
    """One model's entry, and the disagreements behind it."""
    made, differences = abilities(model), []
    tier = next(iter(model["cost"].get("tiers", ())), None)
    if tier and tier["inputTokensAbove"] == made["window"] < (other["window"] or 0):
        # pi-ai stops where the price rises. That stays the default, and the whole window a choice.
        made |= {"window": other["window"], "budgets": [made["window"], other["window"]]}
    elif other["window"] and abs(other["window"] - made["window"]) > made["window"] / 10:
        differences.append(f"window {made['window']} against {other['window']}")
        made["window"] = min(made["window"], other["window"])
    own = [model["cost"][rate] for rate in RATES]
    if own != other["prices"]:
        differences.append(f"prices {own} against {other['prices']}")
    rates = max(own, other["prices"])
    made["prices"] = [rate or rates[0] for rate in rates]  # No rate for the cache means that of any input.
    if tier:
        factors = [tier[rate] / base if base else 0 for rate, base in zip(RATES, own, strict=True)]
        dearer = [
            round(rate * (by or factors[0]), 6) for rate, by in zip(made["prices"], factors, strict=True)
        ]
        made["long_prices"] = [tier["inputTokensAbove"], *dearer]
    return made, differences


def refreshed(
    old: Json, described: list[Json], opinions: dict[str, Json | None]
) -> Iterator[tuple[str, Json]]:
    """A model needs both sources to come in. One that is listed stays, since users have chosen it."""
    entries = dict(old)
    for model in described:
        name = model["id"]
        if (
            name.startswith(known_models.BRANDS)
            and not re.search(SPECIAL, name)
            and (other := opinions[name])
        ):
            entries[name], differences = entry(model, other)
            for difference in differences:
                print(f"{name}: {difference}")

    def newest_then_cheapest(name: str) -> tuple[object, ...]:
        major, minor = known_models.parts_of_id(name).version or (0, 0)
        return name != STARTER["model",], -major, -minor, entries[name]["prices"][1], name

    return ((name, entries[name]) for name in sorted(entries, key=newest_then_cheapest))


def main() -> None:
    path = Path(known_models.PATH)
    old, sections = json.loads(path.read_text()), []
    with tempfile.TemporaryDirectory() as folder:
        described, priced = fetched(Path(folder))
        for ours, theirs in PROVIDERS.items():
            opinions = {m["id"]: second_opinion(priced[theirs], m["id"]) for m in described[theirs]}
            entries = refreshed(old.get(ours, {}), described[theirs], opinions)
            rows = ",\n".join(f"    {json.dumps(name)}: {json.dumps(fields)}" for name, fields in entries)
            sections.append(f'  "{ours}": {{\n{rows}\n  }}')
    path.write_text("{\n" + ",\n".join(sections) + "\n}\n")


if __name__ == "__main__":
    main()
