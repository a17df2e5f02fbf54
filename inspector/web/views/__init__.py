"""Typed views of recordings. Templates get these, never a server's raw JSON."""
