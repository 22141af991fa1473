"""A crystallography session for any assistant."""
