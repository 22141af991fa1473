"""Cards that stand between the transcript and the composer, and own the keys."""
