"""`mrtr explore`."""
