"""What users add: tool sets, plugins and MCP servers. `host.py` holds them for a session."""
