"""Consenting to a check, and showing its report."""
