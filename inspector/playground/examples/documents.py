"""A prompt, a resource and a resource template that need input."""

import mcp_types as types

from inspector.playground import asks
from inspector.playground.rounds import Call, Example, InputRequired, Prompt, Resource, Template
from inspector.playground.state import is_retry


def _ask_for(call: Call, key: str, message: str, **rules: object) -> str:
    """Returns the answer to a form with one string field, and asks again until it is valid."""
    ask = asks.form(message, {key: {"type": "string", "title": key.capitalize(), **rules}})
    marker = f"awaiting-{key}"
    if is_retry(call.state, marker) and (given := call.accepted(key, ask)):
        return str(given[key])
    raise InputRequired({key: ask}, marker)


async def _release_notes(call: Call) -> str:
    audience = _ask_for(call, "audience", "Who will read them?", enum=["users", "developers"])
    release = call.arguments.get("version") or "the next release"
    return f"Write release notes for {release}, aimed at {audience}."


async def _vault_report(call: Call) -> str:
    reason = _ask_for(call, "reason", "Why do you need the report?", minLength=1)
    return f"The vault holds 3 gold bars. Opened for: {reason}"


async def _greeting(call: Call) -> str:
    greetings = {"English": "Hello", "French": "Bonjour", "Spanish": "Hola"}
    language = _ask_for(call, "language", "In which language?", enum=list(greetings))
    return f"{greetings[language]}, {call.arguments['name']}!"


RELEASE_NOTES: Prompt = Example(
    types.Prompt(
        name="release_notes",
        description="Asks who will read the notes before it gives the prompt.",
        arguments=[types.PromptArgument(name="version", description="For example 1.0.0", required=False)],
    ),
    _release_notes,
    "No audience chosen.",
    completions={"version": ["1.0.0", "1.1.0", "2.0.0"]},
)

VAULT_REPORT: Resource = Example(
    types.Resource(
        uri="vault://report",
        name="report",
        description="Asks for a reason before it can be read.",
        mime_type="text/plain",
    ),
    _vault_report,
    "The vault stays closed.",
)

GREETING: Template = Example(
    types.ResourceTemplate(
        uri_template="greeting://people/{name}",
        name="greeting",
        description="Greets the person in the URI, once you have picked a language.",
        mime_type="text/plain",
    ),
    _greeting,
    "No language chosen.",
    completions={"name": ["Ada", "Alan", "Barbara", "Grace", "Zoë"]},
)
