"""Signing in from the page, and carrying on afterwards."""
