"""What the command tools share: judging a call, running it, and wording what came of it."""
