"""Vim's keys for a draft. Nothing here is loaded until they are turned on."""
