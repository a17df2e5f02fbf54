"""Keeps secrets out of recordings, pages and exports, by putting marks in their place. Pure.

`judging` says what counts as secret, `names` and `prose` find such values in text, `echoes` and `wrapping`
find a known value however it is written, and `marks` has what stands in for it. They serve two steps:

- `masking` hides a server's `credentials` before a frame is stored. Sending puts them back.
- `redaction` hides, for good, whatever `search` finds in a conversation that is about to be shared.
"""
