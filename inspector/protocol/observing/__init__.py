"""Makes rounds of another client's traffic, which does not say which request follows from which. Pure."""
