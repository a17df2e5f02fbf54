"""The page, with a folder for each feature. A route parses the request, calls `app/` and renders a template.

The views that templates get are NamedTuples where possible. A dataclass takes ten times as long to define,
which would slow the launch.
"""
