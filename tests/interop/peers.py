"""Where scripts/interop puts the other side."""

import os
from pathlib import Path

from tests.support.processes import ROOT

HERE = ROOT / "tests/interop"
PACKAGES = HERE / "node_modules/@modelcontextprotocol"
NODE = os.environ.get("MRTR_NODE", "node")
NODE_ON_LOOPBACK = (NODE, "--import", (HERE / "loopback.mjs").as_uri())
FASTMCP_PYTHON = ROOT / ".interop/fastmcp/bin/python"
POSTGRES = Path(os.environ.get("MRTR_POSTGRES", ""))
APPS = HERE / "apps/node_modules"
