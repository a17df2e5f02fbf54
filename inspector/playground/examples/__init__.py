"""The tools, prompts and resources of the playground."""
