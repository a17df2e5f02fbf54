"""`mrtr check` and `mrtr explore`, which are one command with different phases."""
