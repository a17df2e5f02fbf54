"""Values that differ from run to run: their shapes, where they stand, and what they are this time."""
