"""The official conformance suite's client scenarios, each run against driver.py."""

import json
import subprocess
import sys

import pytest

from inspector.protocol.revisions import MODERN
from tests.interop.peers import NODE_ON_LOOPBACK, PACKAGES
from tests.support.processes import ROOT

# Named one by one, never by suite: auth/offline-access-scope fetches an outside URL.
SCENARIOS = {
    "tools_call": MODERN,
    "request-metadata": MODERN,
    "sep-2322-client-request-state": MODERN,
    "http-standard-headers": MODERN,
    "http-custom-headers": MODERN,
    "http-invalid-tool-headers": MODERN,
    "json-schema-ref-no-deref": MODERN,
    "json-schema-2020-12-preservation": MODERN,
    "initialize": "2025-11-25",
    "elicitation-sep1034-client-defaults": "2025-11-25",
    "sse-retry": "2025-11-25",
}
SIGN_INS = """
    metadata-default metadata-var1 metadata-var2 metadata-var3 basic-cimd pre-registration
    scope-from-www-authenticate scope-from-scopes-supported scope-omitted-when-undefined scope-step-up
    token-endpoint-auth-basic token-endpoint-auth-post token-endpoint-auth-none
    offline-access-not-supported authorization-server-migration iss-supported iss-not-advertised
    client-credentials-basic client-credentials-jwt
"""
# Here the client has to give up, and this is what it has to say.
REFUSALS = {
    "auth/scope-retry-limit": "more scopes",
    "auth/resource-mismatch": "different resource",
    "auth/metadata-issuer-mismatch": "different issuer",
    "auth/iss-supported-missing": "has no iss parameter",
    "auth/iss-wrong-issuer": "iss is not",
    "auth/iss-unexpected": "iss is not",
    "auth/iss-normalized": "iss is not",
}
SCENARIOS |= dict.fromkeys((*(f"auth/{name}" for name in SIGN_INS.split()), *REFUSALS), MODERN)
# A check is skipped when the client never exercises it. These two are for messages that 2026-07-28 lacks.
MAY_BE_SKIPPED = {"ClientMcpMethodHeader_initialize", "ClientMcpMethodHeader_notifications_initialized"}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_conformance(scenario, tmp_path):
    # The suite splits the command at spaces, so the interpreter is named from the checkout.
    driver = ".venv/bin/python -m tests.interop.driver"
    suite = (*NODE_ON_LOOPBACK, PACKAGES / "conformance/dist/index.js", "client", "--command", driver)
    options = ("--scenario", scenario, "--spec-version", SCENARIOS[scenario], "--output-dir", tmp_path)
    # The suite files an extension's scenarios under no revision, and runs them at one only when told to.
    extension = ("--force",) if "client-credentials" in scenario else ()
    run = subprocess.run((*suite, *options, *extension), cwd=ROOT, capture_output=True, encoding="utf-8")
    print(run.stdout, run.stderr, file=sys.stderr)

    (report,) = tmp_path.rglob("checks.json")
    checks = json.loads(report.read_text(encoding="utf-8"))
    assert [f"{each['status']} {each['name']}" for each in checks if not acceptable(each)] == []
    assert any(each["status"] == "SUCCESS" for each in checks)
    assert run.returncode == 0
    said = report.with_name("stderr.txt").read_text(encoding="utf-8")
    if scenario in REFUSALS:
        assert REFUSALS[scenario] in said.partition("The inspector refused:")[2]
    elif scenario.startswith("auth/"):
        assert said == ""


def acceptable(check):
    status = check["status"]
    return status in ("SUCCESS", "INFO") or (status == "SKIPPED" and check["name"] in MAY_BE_SKIPPED)
