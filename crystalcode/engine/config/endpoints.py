"""Where a provider is reached, and the providers that are built in."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from crystalcode.base.record import Record
from crystalcode.engine.config.known_models import Listed, Model

OLLAMA_WINDOW = 32_768
KEYLESS_PROTOCOLS = ("ollama", "script")
LOCAL_SERVERS = {"ollama": "Ollama", "llamacpp": "llama.cpp"}
VENDORS = ("deepseek", "openai", "anthropic", "gemini")  # Each serves only its own models.
OPENAI_URL = "https://api.openai.com/v1/"


class Endpoint(Record):
    provider: str
    protocol: str
    base_url: str
    models: Mapping[str, Model]
    requires_key: bool = True
    key: str = ""  # As written: a literal, {env:NAME} or {file:path}.
    key_variable: str = ""
    organization: str | None = None
    project: str | None = None
    replay_reasoning: bool = False
    token_limit_field: str | None = None
    thinking_display: str = "summarized"
    ad_hoc: bool = False  # From --base-url: it gets no stored key, and is never saved.
    headers: Mapping[str, str | None] = {}  # As written, by lower-case name. None removes one.
    extra_body: Mapping[str, Any] = {}
    fallback_protocol: str = ""
    address_variable: str = ""  # The variable that can give its address.
    spare_key_variable: str = ""  # Another name that the vendor's own tools read. It ranks last.
    takes_general_key: bool = True  # Only where the user has chosen it for this run.

    @property
    def runs_weights(self) -> bool:
        """Its models are the user's own files, whatever they are called."""
        return self.provider in LOCAL_SERVERS or self.protocol == "ollama"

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
    openai_gateway = os.environ.get("OPENAI_BASE_URL", "").strip()
    return [
        Endpoint("deepseek", "deepseek", "https://api.deepseek.com/", Listed("deepseek")),
        Endpoint(
            "openai",
            "responses",
            openai_gateway or OPENAI_URL,
            Listed("openai"),
            fallback_protocol="openai" if openai_gateway else "",
            address_variable="OPENAI_BASE_URL",
        ),
        Endpoint(
            "anthropic",
            "anthropic",
            os.environ.get("ANTHROPIC_BASE_URL", "").strip() or "https://api.anthropic.com/v1/",
            Listed("anthropic"),
            address_variable="ANTHROPIC_BASE_URL",
            spare_key_variable="ANTHROPIC_AUTH_TOKEN",
        ),
        Endpoint(
            "gemini",
            "gemini",
            "https://generativelanguage.googleapis.com/v1beta/",
            Listed("gemini"),
            spare_key_variable="GOOGLE_API_KEY",
        ),
        Endpoint("openrouter", "openai", "https://openrouter.ai/api/v1/", {}, token_limit_field="max_tokens"),
        Endpoint(
            "ollama",
            "ollama",
            f"{_server('OLLAMA_HOST', 11434)}/",
            {"qwen3:8b": Model(OLLAMA_WINDOW, thinking=True)},
            requires_key=False,
            address_variable="OLLAMA_HOST",
        ),
        Endpoint(
            "llamacpp",
            "openai",
            f"{_server('LLAMACPP_HOST', 8080)}/v1/",
            {},
            requires_key=False,
            replay_reasoning=True,
            token_limit_field="max_tokens",
            address_variable="LLAMACPP_HOST",
        ),
    ]
