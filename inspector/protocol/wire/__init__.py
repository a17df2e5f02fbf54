"""Bytes to values and back. Pure, and never raises on what a peer sent."""
