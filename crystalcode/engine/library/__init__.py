"""What the operator and the project define in files: skills, modes, agents, prompt text."""
