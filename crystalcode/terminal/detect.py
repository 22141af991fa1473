"""Which front end this terminal can have."""

from __future__ import annotations

import os

from crystalcode.engine.errors import UserError
from display.screen import capabilities as detection
from display.screen.capabilities import Capabilities

PREFIX = "CRYSTAL_"


def capabilities() -> Capabilities:
    try:
        return detection.detect(os.environ, PREFIX)
    except ValueError as error:
        raise UserError(str(error)) from None


def has_screen() -> bool:
    return os.isatty(0) and os.isatty(1) and capabilities().addressable
