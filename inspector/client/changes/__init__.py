"""Watches what each round changes in a server's data."""
