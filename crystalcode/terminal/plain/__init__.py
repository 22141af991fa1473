"""The line-by-line front end, for dumb terminals, screen readers and pipes."""
