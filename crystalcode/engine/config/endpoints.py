"""What the catalog holds, and the providers that are built in."""

from __future__ import annotations

import os

from crystalcode.conversation import Usage
from crystalcode.record import Record

OLLAMA_WINDOW = 32_768
KEYLESS_PROTOCOLS = ("ollama", "script")


class Prices(Record):
    """Dollars for a million tokens."""

    input: float
    output: float
    cached: float

    def of(self, usage: Usage) -> float:
        cached = usage.cached or 0
        return ((usage.input - cached) * self.input + cached * self.cached + usage.output * self.output) / 1e6


class Model(Record):
    window: int | None  # None for a model that is not listed.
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


class Endpoint(Record):
    provider: str
    protocol: str
    base_url: str
    models: dict[str, Model]
    requires_key: bool = True
    key: str = ""  # As written: a literal, {env:NAME} or {file:path}.
    key_variable: str = ""
    organization: str | None = None
    project: str | None = None
    replay_reasoning: bool = False
    token_limit_field: str | None = None
    thinking_display: str = "summarized"
    ad_hoc: bool = False  # From --base-url: it gets no stored key, and is never saved.

    def __repr__(self) -> str:  # Never the key.
        return f"Endpoint({self.provider}, {self.protocol})"


def _server(variable: str, port: int) -> str:
    """Takes `host`, `host:port` or a full address, as Ollama's own client does."""
    address = os.environ.get(variable, "").strip().rstrip("/") or "localhost"
    if "://" in address:
        return address
    address = f"localhost{address}" if address.startswith(":") else address
    return f"http://{address}" if address.rpartition(":")[2].isdigit() else f"http://{address}:{port}"


def built_in() -> list[Endpoint]:
    deepseek = Model(1_000_000, thinking=True, efforts=("low", "high", "max"), images=True)
    gemini = deepseek._replace(window=1_048_576, efforts=("low", "medium", "high"), can_stop_thinking=False)
    claude = gemini._replace(window=1_000_000, max_tokens=64_000, efforts=(*gemini.efforts, "xhigh", "max"))
    return [
        Endpoint(
            "deepseek",
            "deepseek",
            "https://api.deepseek.com/",
            {
                "deepseek-flash": deepseek,
                "deepseek-v4-flash": deepseek,
                "deepseek-v4-pro": deepseek._replace(images=False),
            },
        ),
        Endpoint(
            "openai",
            "openai",
            "https://api.openai.com/v1/",
            dict.fromkeys(("gpt-5.6-sol", "gpt-5.6-terra", "gpt-5.6-luna"), Model(400_000, images=True)),
        ),
        Endpoint(
            "anthropic",
            "anthropic",
            "https://api.anthropic.com/v1/",
            dict.fromkeys(("claude-sonnet-5-5", "claude-opus-5-5", "claude-haiku-5-5"), claude),
        ),
        Endpoint(
            "gemini",
            "gemini",
            "https://generativelanguage.googleapis.com/v1beta/",
            dict.fromkeys(("gemini-3.8-flash", "gemini-3.1-pro-preview"), gemini),
        ),
        Endpoint("openrouter", "openai", "https://openrouter.ai/api/v1/", {}, token_limit_field="max_tokens"),
        Endpoint(
            "ollama",
            "ollama",
            f"{_server('OLLAMA_HOST', 11434)}/",
            {"qwen3:8b": Model(OLLAMA_WINDOW, thinking=True)},
            requires_key=False,
        ),
        Endpoint(
            "llamacpp",
            "openai",
            f"{_server('LLAMACPP_HOST', 8080)}/v1/",
            {},
            requires_key=False,
            replay_reasoning=True,
            token_limit_field="max_tokens",
        ),
    ]
