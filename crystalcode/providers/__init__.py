"""Model protocols: one transport, and one pure codec for each wire format."""
