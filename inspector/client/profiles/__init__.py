"""Acting as a real client: its profile's file, what it does with each round, and how that is told."""
