"""The built-in protocols. A codec is imported when its protocol is chosen."""

from __future__ import annotations

from collections.abc import Callable

from crystalcode.providers.client import HttpClient
from crystalcode.providers.target import Target


def _chat(target: Target) -> HttpClient:
    from crystalcode.providers.chat import ChatDecoder, ChatEncoder

    return HttpClient(ChatEncoder(target), lambda: ChatDecoder(target))


def _responses(target: Target) -> HttpClient:
    from crystalcode.providers.responses import ResponsesDecoder, ResponsesEncoder

    return HttpClient(ResponsesEncoder(target), lambda: ResponsesDecoder(target))


def _anthropic(target: Target) -> HttpClient:
    from crystalcode.providers.anthropic import AnthropicDecoder, AnthropicEncoder

    encoder = AnthropicEncoder(target)
    return HttpClient(encoder, lambda: AnthropicDecoder(target, encoder.binding))


def _gemini(target: Target) -> HttpClient:
    from crystalcode.providers.gemini import GeminiDecoder, GeminiEncoder

    return HttpClient(GeminiEncoder(target), lambda: GeminiDecoder(target))


def _ollama(target: Target) -> HttpClient:
    from crystalcode.providers.ollama import OllamaDecoder, OllamaEncoder

    return HttpClient(OllamaEncoder(target), lambda: OllamaDecoder(target))


PROTOCOLS: dict[str, Callable[[Target], HttpClient]] = {
    "deepseek": _chat,
    "openai": _chat,
    "responses": _responses,
    "anthropic": _anthropic,
    "gemini": _gemini,
    "ollama": _ollama,
}
