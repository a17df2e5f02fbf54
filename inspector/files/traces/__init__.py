"""Trace files (`.mrtr.json`): conversations as JSON that people can read, review and edit."""

# The newest version of the format. A file gets the lowest version that can hold it.
VERSION = 3
