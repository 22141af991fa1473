"""How large a piece of work may be. Each is checked before its memory is taken."""

from __future__ import annotations

from collections.abc import Callable

from crystalcode.xtal._errors import XtalError

# The size above which the standard profile warns, and above which it refuses.
SIZES = {
    "bytes of input": (16_000_000, 64_000_000),
    "open documents": (100, 100),
    "open atoms": (1_000_000, 1_000_000),
    "atoms": (50_000, 200_000),
    "grid points": (1_500_000, 4_000_000),
    "drawn atoms": (100_000, 400_000),
    "periodic images": (2_000_000, 5_000_000),
    "reflections": (500_000, 2_000_000),
    "structure-factor terms": (4_000_000_000, 20_000_000_000),
    "pairs of atoms": (5_000_000, 20_000_000),
    "angles": (2_000_000, 8_000_000),
    "ring search steps": (20_000_000, 60_000_000),
}
PROFILES = {"standard": 1, "generous": 2, "warn_only": 1}


class Limits:
    """For one verb. `warnings` go into its answer."""

    def __init__(self, profile: str = "standard") -> None:
        self.profile = profile
        self.warnings: list[str] = []

    def check(self, what: str, count: float, advice: Callable[[int], str]) -> None:
        """`advice` gets the limit, and says in a sentence what would fit."""
        warn, refuse = (size * PROFILES[self.profile] for size in SIZES[what])
        if count > refuse and self.profile != "warn_only":
            message = f"That needs {count:,.0f} {what}, and the limit is {refuse:,}. {advice(refuse)}"
            raise XtalError("limit_exceeded", message)
        if count > warn:
            self.warnings.append(f"{count:,.0f} {what} is over {warn:,}, and may be slow.")
