"""MRTR Inspector. Every Python module here is internal; the docs name what is public."""

__version__ = "0.1.0"
