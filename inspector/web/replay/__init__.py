"""Starting a replay, and showing its verdicts."""
