"""Consenting to an exploration, and showing its map."""
