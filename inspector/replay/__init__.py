"""Replays recorded branches with fresh ids and live state, and compares the result with the recording."""
