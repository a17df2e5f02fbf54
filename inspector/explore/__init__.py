"""Explore: sends valid input down every path of a call, and maps what it finds."""
