"""Everything the playground offers, in the order it is listed."""

from collections.abc import Sequence
from dataclasses import dataclass

from inspector.playground.examples import basics, documents, extra, kinds, report, tasks
from inspector.playground.rounds import Prompt, Resource, Template, Tool


@dataclass(frozen=True)
class Catalog:
    """The examples that one mode of the playground lists."""

    tools: Sequence[Tool]
    prompts: Sequence[Prompt]
    resources: Sequence[Resource]
    templates: Sequence[Template]


CATALOG = Catalog(
    tools=[
        basics.wizard,
        basics.answer,
        basics.deferred,
        basics.close_support_ticket,
        basics.confirm,
        kinds.all_fields,
        kinds.summarize,
        kinds.list_roots,
        kinds.plan_release,
        kinds.connect_account,
        report.slow_report,
        basics.transfer,
        tasks.task_wizard,
        basics.ask_directly,
        extra.toggle_extra_tool,
        extra.WHILE_SWITCHED_ON,
    ],
    prompts=[documents.RELEASE_NOTES],
    resources=[documents.VAULT_REPORT],
    templates=[documents.GREETING],
)
