"""Signing in to a remote MCP server with OAuth, and keeping that sign-in alive."""
