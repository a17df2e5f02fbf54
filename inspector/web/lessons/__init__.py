"""The lessons: code beside its rounds."""
