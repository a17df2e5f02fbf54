"""A package, so that its tests can share one Chromium, which ends before any other test runs."""
