"""A terminal UI library that knows nothing of agents."""
