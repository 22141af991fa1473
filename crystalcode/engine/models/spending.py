"""`--max-cost`: what this process has spent on every model that it asked, and whether it may ask again."""

from __future__ import annotations

import threading
from collections.abc import Callable

from crystalcode.base.errors import UserError
from crystalcode.conversation import Cancel, Cancelled, Usage
from crystalcode.engine.contract.budget import COST
from crystalcode.engine.models.selector import Selection

_ROUNDING_DOLLARS = 1e-12  # Ten requests at 0.1 must reach 1.


class Spending:
    def __init__(self, most_dollars: float, note: Callable[[str], None]) -> None:
        self._most_dollars = most_dollars
        self._dollars = 0.0
        self._note = note
        self._estimated: set[str] = set()  # The models whose server has left out a count.
        self._lock = threading.Lock()

    @property
    def is_used_up(self) -> bool:
        return self._dollars + _ROUNDING_DOLLARS >= self._most_dollars

    def require_prices(self, selection: Selection) -> None:
        if not selection.model.prices:
            raise UserError(
                f"--max-cost cannot count {selection.name}, which has no price. Give it one in its "
                'provider\'s file, such as "prices": {"input": 1, "output": 5}, or 0 for a free model.'
            )

    def admit(self, selection: Selection, cancel: Cancel) -> None:
        """Lets a request pass, or else says why it may not be sent and cancels the work."""
        try:
            self.require_prices(selection)
            if self.is_used_up:
                raise UserError(
                    f"About ${self._dollars:.4g} is spent, and --max-cost is {self._most_dollars:g}. "
                    "To go on, resume the session with another limit."
                )
        except UserError as error:
            self._note(str(error))
            cancel.set(COST)
            raise Cancelled from None

    def add(self, selection: Selection, usage: Usage | None, estimate: Callable[[], Usage]) -> None:
        """Counts a request. One that the server did not count must not pass for free."""
        prices = selection.model.prices
        if not (prices and any(prices[:4])):
            return
        is_counted = usage is not None and usage.input > 0
        dollars = prices.of(usage if usage and is_counted else estimate())
        with self._lock:
            self._dollars += dollars
            is_news = not is_counted and selection.name not in self._estimated
            if is_news:
                self._estimated.add(selection.name)
        if is_news:
            self._note(f"{selection.name} reports no usage, so --max-cost goes by the length of the text.")
