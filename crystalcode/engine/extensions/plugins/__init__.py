"""Python plugins: loading them, taking what they contribute and running their hooks."""
