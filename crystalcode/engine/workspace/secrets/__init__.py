"""Keeps secrets from the model and the log: files that ask before they are read, and values to mask."""
