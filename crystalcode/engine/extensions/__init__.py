"""What users add: tool sets, plugins and MCP servers. `loader.py` holds them for a session."""
