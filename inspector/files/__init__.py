"""Export and import, as the page and the command line both do them."""
