"""Keeps the model's context inside its window. The log keeps everything."""
