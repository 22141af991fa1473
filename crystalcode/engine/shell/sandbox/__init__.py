"""Confines shell commands with Landlock and seccomp. Nothing here loads before a command needs it."""
