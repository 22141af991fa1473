"""Finds the lines that match a pattern, in a tree of any size."""
