"""Typing: the draft, its keys, and pickers."""
