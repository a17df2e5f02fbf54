"""The page, with a folder for each feature. Routes parse, call and render.

What a template gets is a NamedTuple where it can be: a dataclass takes ten times as long to define.
"""
