"""`mrtr replay` and `mrtr diff`."""
