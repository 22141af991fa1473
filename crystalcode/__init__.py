"""Crystal Code, a terminal coding agent.

Every module here is private but `crystalcode.api` and `crystalcode.xtal`. The other interfaces that stay
stable are the `crystal` command, its output formats and its files.
"""

__version__ = "0.1.0"
__all__: list[str] = []
