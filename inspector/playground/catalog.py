"""Everything the playground offers, in the order it is listed."""

from collections.abc import Sequence
from dataclasses import dataclass

from inspector.playground.examples import (
    account,
    basics,
    direct,
    documents,
    extra,
    fields,
    kinds,
    report,
    tasks,
    transfer,
)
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
        fields.all_fields,
        kinds.summarize,
        kinds.list_roots,
        kinds.plan_release,
        account.connect_account,
        report.slow_report,
        transfer.transfer,
        tasks.task_wizard,
        direct.ask_directly,
        extra.toggle_extra_tool,
        extra.WHILE_SWITCHED_ON,
    ],
    prompts=[documents.RELEASE_NOTES],
    resources=[documents.VAULT_REPORT],
    templates=[documents.GREETING],
)
