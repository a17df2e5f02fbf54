"""What MCP messages mean, and how to build them. Pure."""
