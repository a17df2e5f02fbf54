"""The page: routes parse, call and render."""
