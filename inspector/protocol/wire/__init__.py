"""Turns bytes into values and back. It does no I/O, and never raises on what a peer sent."""
