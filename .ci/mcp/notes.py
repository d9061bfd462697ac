"""An MCP server that knows nothing of trustmesh, on the port that is its argument."""

import sys

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("notes", log_level="WARNING")
notes: list[str] = []


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def read_notes() -> list[str]:
    """Every note so far."""
    return notes


@server.tool(annotations=ToolAnnotations(destructive_hint=False))
def add_note(text: str) -> int:
    """Adds a note, and gives how many there are."""
    notes.append(text)
    return len(notes)


@server.tool()
def erase_notes() -> None:
    """Erases them all."""
    notes.clear()


if __name__ == "__main__":
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
