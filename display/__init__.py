"""A terminal UI library that knows nothing of agents.

Only `display.testing` is public; every other module may change in any release.
"""

__all__: list[str] = []
