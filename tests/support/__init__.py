"""Real parts for tests and benchmarks to stand on."""
