"""`mrtr check`."""
