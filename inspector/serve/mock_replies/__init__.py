"""Answers MCP requests from recordings, on revision 2026-07-28. It does no I/O, and remembers only tasks."""
