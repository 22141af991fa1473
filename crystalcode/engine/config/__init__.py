"""The operator's files in the data directory."""
