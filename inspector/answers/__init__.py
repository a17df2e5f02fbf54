"""Where the answer to an ask comes from: given, recorded, an example, or a person. It does no I/O."""
