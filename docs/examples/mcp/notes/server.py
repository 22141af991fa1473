from pathlib import Path

from mcp.server import MCPServer

server = MCPServer("notes")


@server.tool()
def remember(note: str) -> str:
    """Add a line to the project's notes."""
    with Path("NOTES.txt").open("a") as file:
        print(note, file=file)
    return "Noted."


@server.prompt()
def recall(topic: str) -> str:
    """Ask what the notes say."""
    return f"What does NOTES.txt say about {topic}?"


server.run()
