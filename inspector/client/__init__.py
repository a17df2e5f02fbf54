"""Talks to servers: connects, sends drafts and records what happens."""
