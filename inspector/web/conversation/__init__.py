"""The conversation page: its cards, map and panes, and the forms that send rounds."""
