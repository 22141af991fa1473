"""A session that outlives its terminal.

The session's process belongs to no terminal. The job that a shell waits for is a thin *front*: the parent
that forked it, or later a `crystal attach`. Keys and frames pass straight between the terminal and the
session; only signals, the editor and the exit code go by way of the front.
"""
