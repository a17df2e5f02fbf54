"""One module for each group of pages. Only POST has effects."""
