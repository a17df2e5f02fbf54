"""Runs recorded answers again, with fresh ids and live state."""
