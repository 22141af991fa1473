"""Bytes from a terminal, as events. No clock and no I/O."""
