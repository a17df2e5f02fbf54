"""The use cases, each written once: typed requests in, typed reports and events out.

The page, the commands and the library parse what they are given, call these, and show what comes back.
"""
