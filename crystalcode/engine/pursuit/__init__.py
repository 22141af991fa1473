"""Keeps the model at work until an objective is met: one loop, and two checkers for it."""
