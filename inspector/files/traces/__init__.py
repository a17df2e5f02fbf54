"""Trace files (`.mrtr.json`): conversations as JSON that people can read, review and edit."""

VERSION = 1
