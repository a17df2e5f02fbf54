"""Takes a good run of a tool, and varies one thing at a time."""
