"""Benchmarks. Each module's `measure` yields figures, with the limit that each must keep."""
