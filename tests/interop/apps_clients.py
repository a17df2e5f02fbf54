"""Real agents and their profiles, over the same calls. `scripts/interop --apps` installs and runs them."""

import json

import pytest

from tests.interop.models import CALLS, FIELDS, QUESTIONS, SERVERS, modelled, outcomes, profile_of
from tests.interop.real_clients import claude_code, codex, copilot_cli, gemini_cli, opencode

pytestmark = pytest.mark.anyio

AGENTS = {"codex": codex, "claude-code": claude_code, "copilot-cli": copilot_cli}


@pytest.mark.parametrize("era", SERVERS)
@pytest.mark.parametrize("name", AGENTS)
async def test_a_profile_agrees_with_its_agent(name, era, tmp_path):
    # The drivers stand in for the terminal, so what that shows of a form is not tested.
    profile = profile_of(name, fields=dict.fromkeys(FIELDS, "shown"))
    # Sampling that is declared would take a model.
    calls = [each for each in CALLS if each != ["sampling"] or "sampling" not in profile.facts.capabilities]

    real = outcomes(calls, AGENTS[name](tmp_path, SERVERS[era], calls))

    assert real[""], "the real client could not even call"
    assert outcomes(calls, await modelled(profile, SERVERS[era], calls)) == real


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
