"""When to use each of the three tests, in the one line that the page and the commands both show."""

PURPOSES = {
    "check": "To find bugs: on every path it declines, repeats and alters state.",
    "explore": "To see a tool's map: it tries every path, with only valid input.",
    "replay": "After a change: it shows what differs from a recording.",
}
