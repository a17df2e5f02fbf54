"""An example MCP server on the official SDK. It shares no code with the inspector's client side."""
