"""Slash commands that need no screen."""
