"""What the inspector makes of recordings of a real server on the C# SDK."""

import pytest

from inspector.app.sources import load_trace
from inspector.lint import numbered_findings
from inspector.protocol.catalog import catalog
from inspector.protocol.tracebacks import raised_in
from inspector.schema.examples import valid_example
from tests.support.processes import ROOT


def recorded(name):
    (conversation,) = load_trace(str(ROOT / f"tests/fixtures/csharp-sdk-2.2.0/{name}.mrtr.json"))
    return conversation


@pytest.mark.parametrize(
    ("name", "rules"),
    [
        ("stateful", []),
        ("wizard", ["sdk-exception-hidden"]),
        ("deferred-legacy", ["sdk-bridge-limit"]),
        ("stateless-legacy", ["sdk-stateless-cannot-ask"]),
        # It leaves out ttlMs where it should be null.
        ("task", ["task-malformed", "sdk-task-cannot-ask"]),
    ],
)
def test_its_errors_are_explained_and_nothing_else_is_found(name, rules):
    assert [finding.rule for finding, _ in numbered_findings(recorded(name))] == rules


@pytest.mark.parametrize(
    ("name", "brief"),
    [
        ("wizard", "System.Collections.Generic.KeyNotFoundException in Reference.cs, line 84"),
        ("wrapped", "System.FormatException in Program.cs, line 76"),
    ],
)
def test_its_log_gives_the_root_exception_and_the_tools_own_line(name, brief):
    assert raised_in(recorded(name).rounds[-1].frames).brief == brief


def test_its_types_get_valid_examples():
    plan = catalog(recorded("wizard").connections[0]).find("tool", "plan")
    arguments = valid_example(plan.schema, only_required=True)
    assert (arguments["wait"], arguments["version"], arguments["letter"]) == ("11:11:11", "1.1", "e")
