"""Check: runs a server's tools many times, and judges them by how the server itself behaves.

`engine.py` runs the phases. `executor.py` makes every run, `reach.py` finds its arguments, and `search.py`
chooses the valid input. `baseline.py` learns what a yes and a no look like, `tries/` holds what is varied
against that, and `report.py` is what comes out.
"""
