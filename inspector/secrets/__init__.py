"""Keeps secrets out of recordings, pages and exports, by putting marks in their place.

`judging` says what counts as secret, `names` finds such values in text, `echoes` finds a known value however
it is written, and `marks` has what stands in for it. They serve two steps, and do no I/O:

- `masking` hides a server's `credentials` before a frame is stored. Sending puts them back.
- `redaction` hides, for good, whatever `search` finds in a conversation that is about to be shared.
"""
