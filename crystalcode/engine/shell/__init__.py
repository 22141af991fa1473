"""Shell commands: reading a line, judging its risk, and running it, in a sandbox or not."""
