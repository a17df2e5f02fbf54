"""What is secret, and how it is kept out of recordings, pages and exports. Pure."""
