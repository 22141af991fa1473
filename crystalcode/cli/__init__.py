"""From argv to a front end or a management command."""
