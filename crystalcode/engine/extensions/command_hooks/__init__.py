"""Hooks that are commands, in the form that Claude Code gives them."""
