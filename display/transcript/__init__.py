"""A log of entries, and a window onto it."""
