"""What MCP messages mean, and how to build them. Nothing here does I/O."""
