"""What the engine and a front end say to each other: events, questions, commands and snapshots."""
