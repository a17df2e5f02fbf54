"""Forms that are drawn from a schema or an ask, and read back into JSON."""
