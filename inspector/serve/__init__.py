"""The inspector as a server to other MCP clients: the mock and the proxy."""
