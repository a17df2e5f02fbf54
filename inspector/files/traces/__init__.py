"""Trace files (`.mrtr.json`): conversations as JSON that people can read, review and edit."""

# The newest. A file gets the lowest version that can hold it.
VERSION = 3
