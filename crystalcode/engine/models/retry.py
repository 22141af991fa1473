"""Tries a request again while the fault looks passing."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from crystalcode.conversation import Cancel
from crystalcode.engine.config.setting import RetrySettings
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.events import Emit, Retrying
from crystalcode.providers.errors import ProviderError

T = TypeVar("T")
MAX_RETRY_AFTER_SECONDS = 3600


def retried(
    attempt: Callable[[], T],
    settings: Settings,
    policy: RetrySettings,
    cancel: Cancel,
    emit: Emit = lambda _: None,
) -> T:
    """Makes the attempt, and again as the policy allows. Raises ProviderError or Cancelled."""
    number = 0
    while True:
        try:
            return attempt()
        except ProviderError as error:
            number += 1
            if not (error.retryable and settings[policy.enabled] and number <= settings[policy.times]):
                raise
            delay = backoff(settings, policy, number) if error.retry_after is None else error.retry_after
            if (error.retry_after or 0) > MAX_RETRY_AFTER_SECONDS:
                error.message += f" The server asks for a wait of {delay / 3600:.1f} hours; resume then."
                raise
            emit(Retrying(number, error.message, delay))
        cancel.sleep(delay)


def backoff(settings: Settings, policy: RetrySettings, attempt: int) -> float:
    import random

    delay = settings[policy.delay] * settings[policy.factor] ** (attempt - 1)
    jitter = random.uniform(-settings[policy.jitter], settings[policy.jitter])
    return round(min(delay * (1 + jitter), settings[policy.cap]), 3)
