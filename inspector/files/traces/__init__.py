"""Trace files (`.mrtr.json`): conversations as JSON that people can read, review and edit."""

# The newest. A file gets it only if it has placeholders, which version 1 cannot hold.
VERSION = 2
