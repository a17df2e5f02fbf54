"""Importing servers from other clients' configs."""
