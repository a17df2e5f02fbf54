"""The tools of `--mode broken`: each makes one typical mistake, and is otherwise correct."""

from inspector.playground.broken import behavior, messages
from inspector.playground.catalog import Catalog

BROKEN = Catalog(tools=[*behavior.TOOLS, *messages.TOOLS], prompts=[], resources=[], templates=[])
