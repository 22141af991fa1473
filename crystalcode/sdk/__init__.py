"""Crystal Code in a Python program. Every name in `__all__` keeps working in later releases.

Records are named tuples. Read their fields by name: a later release may add fields at the end.
"""

from crystalcode.sdk._agent import Agent
from crystalcode.sdk._records import Call, CallResult, Error, Event, Note, Request, Result, Text, Thinking

__all__ = ["Agent", "Call", "CallResult", "Error", "Event", "Note", "Request", "Result", "Text", "Thinking"]
