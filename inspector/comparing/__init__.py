"""Compares what servers did in two recordings. Pure."""
