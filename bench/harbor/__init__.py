"""Runs Crystal Code on the tasks of Harbor, such as Terminal-Bench. See docs/benchmarks.md."""
