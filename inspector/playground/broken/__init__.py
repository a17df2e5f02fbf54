"""The tools of `--mode broken`: each makes one typical mistake, and is otherwise correct."""

from inspector.playground.broken import behavior, costly, messages, shop
from inspector.playground.catalog import Catalog

BROKEN = Catalog(
    tools=[*behavior.TOOLS, *shop.TOOLS, *costly.TOOLS, *messages.TOOLS],
    prompts=[],
    resources=[shop.LEDGER, *costly.RESOURCES],
    templates=[],
)
