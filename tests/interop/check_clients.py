"""The SDKs' real clients and their profiles, over the same calls. What the server sees must agree."""

import json
from importlib.metadata import version

import pytest
from anyio.to_thread import run_sync

from tests.interop.models import CALLS, SERVERS, modelled, outcomes, profile_of
from tests.interop.peers import PACKAGES
from tests.interop.real_clients import python_sdk, typescript_sdk

pytestmark = pytest.mark.anyio

HANDLERS = ["elicitation", "sampling", "roots"]
# The driver, and whether it lets the client try 2026-07-28.
CLIENTS = {
    "python-sdk": (python_sdk, True),
    "typescript-sdk": (typescript_sdk, False),
    "typescript-sdk-auto": (typescript_sdk, True),
}


@pytest.mark.parametrize("missing", [None, *HANDLERS])
@pytest.mark.parametrize("era", SERVERS)
@pytest.mark.parametrize("name", CLIENTS)
async def test_a_profile_agrees_with_its_client(name, era, missing):
    (drive, modern), declared = CLIENTS[name], profile_of(name).facts.capabilities
    profile = profile_of(name, capabilities={key: each for key, each in declared.items() if key != missing})
    calls = [[], ["string"], ["url"], ["sampling"], ["roots"]] if missing else CALLS
    handlers = [each for each in HANDLERS if each != missing]

    real = outcomes(calls, await run_sync(drive, SERVERS[era], calls, handlers, modern))

    assert real[""], "the real client could not even call"
    assert outcomes(calls, await modelled(profile, SERVERS[era], calls)) == real


def test_the_profiles_name_the_versions_that_were_run():
    installed = json.loads((PACKAGES / "client/package.json").read_text())["version"]
    assert profile_of("typescript-sdk").version == installed
    assert profile_of("python-sdk").version == version("mcp")
