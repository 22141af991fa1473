"""What a trial of a limit is, and the one way in which all are judged."""

import re
from collections.abc import Callable
from typing import NamedTuple

# The sides that are tried without CRYSTAL_TEST_SLOW. Where the largest accepted input is slow, it is HEAVY.
QUICK, HEAVY, SLOW = ("within", "past"), ("past", "far"), ()


class Trial(NamedTuple):
    attempt: Callable  # Of a Capped and a size. Gives text.
    taken: str  # A pattern that the text holds if the input was taken.
    past: str  # One that it holds if, and only if, the stated thing happened.
    far: int | None  # None if no larger input can be made.
    quick: tuple = QUICK
    # How near the limit it can be tried, where the size cannot be set exactly or the limit itself is refused.
    under: int = 0
    over: int = 1

    def sizes(self, limit):
        sizes = {"within": limit - self.under, "past": limit + self.over, "far": self.far}
        return {side: size for side, size in sizes.items() if size is not None}

    def side_of(self, seen):
        """The side of the limit that the text shows. A trial that ignores its size is wrong on one."""
        if re.search(self.past, seen, re.S):
            return "past"
        return "within" if re.search(self.taken, seen, re.S) else "neither"
