"""Answers MCP requests from recordings, on revision 2026-07-28. Pure, and with no memory of any client."""
