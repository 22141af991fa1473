"""The agent itself. It reads no key and prints nothing: it emits events and asks an operator."""
