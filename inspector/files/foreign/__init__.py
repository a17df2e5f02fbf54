"""Reads the recordings of other tools, and rebuilds their rounds. Pure."""
