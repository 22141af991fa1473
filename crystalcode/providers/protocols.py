"""The built-in protocols. A codec is imported when its protocol is chosen."""

from __future__ import annotations

from crystalcode.providers.client import HttpClient
from crystalcode.providers.target import Client, ClientFactory, Target


def _chat(target: Target) -> Client:
    from crystalcode.providers.chat import ChatDecoder, ChatEncoder

    return HttpClient(ChatEncoder(target), lambda: ChatDecoder(target))


def _responses(target: Target) -> Client:
    from crystalcode.providers.responses import ResponsesDecoder, ResponsesEncoder

    return HttpClient(ResponsesEncoder(target), lambda: ResponsesDecoder(target))


def _anthropic(target: Target) -> Client:
    from crystalcode.providers.anthropic import AnthropicDecoder, AnthropicEncoder

    encoder = AnthropicEncoder(target)
    return HttpClient(encoder, lambda: AnthropicDecoder(target, encoder.binding))


def _gemini(target: Target) -> Client:
    from crystalcode.providers.gemini import GeminiDecoder, GeminiEncoder

    return HttpClient(GeminiEncoder(target), lambda: GeminiDecoder(target))


def _ollama(target: Target) -> Client:
    from crystalcode.providers.ollama import OllamaDecoder, OllamaEncoder

    return HttpClient(OllamaEncoder(target), lambda: OllamaDecoder(target))


PROTOCOLS: dict[str, ClientFactory] = {
    "deepseek": _chat,
    "openai": _chat,
    "responses": _responses,
    "anthropic": _anthropic,
    "gemini": _gemini,
    "ollama": _ollama,
}
