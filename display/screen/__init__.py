"""From rows to a terminal, in as few bytes as will do."""
