"""The tries: each varies one thing about a good run, and judges what the server makes of it.

To add one, write a function under `@define_try` in the module of its phase. It gets a `Trial` and returns a
`Verdict`. Both are in `trial.py`.
"""

from inspector.check.tries import answers, clients, consent, refusals, state, timing, work
from inspector.check.tries.trial import TRIES

__all__ = ["TRIES", "answers", "clients", "consent", "refusals", "state", "timing", "work"]
