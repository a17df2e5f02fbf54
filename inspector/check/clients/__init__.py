"""The table of clients: one call, run as each of them would run it."""
