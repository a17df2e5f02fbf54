"""When to use each of the three tests, in the one line that the page and the commands both show."""

PURPOSES = {
    "check": "For a first bug: it declines, sends bad answers and alters state.",
    "explore": "For a tool with branches: it maps and tries every path.",
    "replay": "After a change: it shows what differs from a recording.",
}
