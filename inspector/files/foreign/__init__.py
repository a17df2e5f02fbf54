"""Reads the recordings of other tools, and rebuilds their rounds. It does no I/O."""
