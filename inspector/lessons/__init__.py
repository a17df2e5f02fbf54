"""The lessons: what they are, the user's copies, and how a copy is started quickly."""
