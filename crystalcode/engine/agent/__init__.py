"""The agent at work: its services, a turn, the rounds and calls of a turn, and child agents."""
