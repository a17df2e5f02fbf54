"""Real agents and their profiles, over the same calls. `scripts/interop --apps` installs and runs them."""

import json
from functools import partial

import pytest

from tests.interop.models import CALLS, FIELDS, QUESTIONS, SERVERS, modelled, outcomes, profile_of
from tests.interop.real_clients import claude_code, codex, copilot_cli, gemini_cli, opencode
from tests.interop.terminals import answers_on_terminal

pytestmark = pytest.mark.anyio

AGENTS = {
    "codex": codex,
    "codex-0.151": partial(codex, name="codex-0.151"),
    "claude-code": claude_code,
    "copilot-cli": copilot_cli,
}


@pytest.mark.parametrize("era", SERVERS)
@pytest.mark.parametrize("name", AGENTS)
async def test_a_profile_agrees_with_its_agent(name, era, tmp_path):
    # The drivers stand in for the terminal, which has a test of its own.
    profile = profile_of(name, fields=dict.fromkeys(FIELDS, "shown"))
    # Sampling that is declared would take a model.
    calls = [each for each in CALLS if each != ["sampling"] or "sampling" not in profile.facts.capabilities]

    real = outcomes(calls, AGENTS[name](tmp_path, SERVERS[era], calls))

    assert real[""], "the real client could not even call"
    assert outcomes(calls, await modelled(profile, SERVERS[era], calls)) == real


@pytest.mark.parametrize("name", AGENTS)
async def test_a_profile_fills_forms_as_its_agents_terminal_does(name, tmp_path):
    (report,) = await modelled(profile_of(name), SERVERS["legacy only"], [FIELDS])
    assert answers_on_terminal(name, tmp_path, FIELDS) == report["answers"]


async def test_codex_with_no_person(tmp_path):
    calls = [["string"], ["integer"], ["none"], ["url-with-id"]]
    real = outcomes(calls, codex(tmp_path, QUESTIONS, calls, policy="never"))
    assert real["string"]["answers"] == [{"action": "decline"}]
    assert outcomes(calls, await modelled(profile_of("codex:unattended"), QUESTIONS, calls)) == real


@pytest.mark.parametrize(("name", "connect"), [("gemini-cli", gemini_cli), ("opencode", opencode)])
def test_a_handshake(name, connect, tmp_path):
    connect(tmp_path, [*QUESTIONS, "--log", str(tmp_path / "log")])
    first, facts = json.loads((tmp_path / "log").read_text().splitlines()[0]), profile_of(name).facts
    assert first["method"] == "initialize"
    assert (first["params"]["protocolVersion"], first["params"]["capabilities"]) == (
        facts.revision,
        facts.capabilities,
    )
