"""Saved sessions."""
