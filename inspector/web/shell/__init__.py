"""What every page has: the header, the left column and the event stream."""
