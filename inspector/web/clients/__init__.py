"""Pages for other clients: the proxy and the mock."""
