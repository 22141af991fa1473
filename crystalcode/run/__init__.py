"""The unattended front end."""
