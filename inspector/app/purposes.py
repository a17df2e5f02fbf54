"""When to use each of the three tests, in the one line that the page and the commands both show."""

PURPOSES = {
    "check": "Use it to find bugs. It declines each question, sends answers twice and alters the state.",
    "explore": "Use it to see a map of a tool's questions. It sends only valid input.",
    "replay": "Use it after a change. It runs a recorded call again, and shows what differs.",
}
