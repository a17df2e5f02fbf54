"""The file formats: traces, other tools' recordings, and the exports that people read."""
