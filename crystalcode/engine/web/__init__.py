"""Fetches a web page for the model: where it may come from, the download, and its text."""
