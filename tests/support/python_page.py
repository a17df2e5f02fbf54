"""The examples of docs/python.md."""

import re

from tests.support.processes import ROOT

PAGE = (ROOT / "docs/python.md").read_text(encoding="utf-8")
FIRST, ANSWERING, ONE_TRY, ASYNC, PYTEST = re.findall(r"```python\n(.*?)```", PAGE, re.S)
(CONFIGURATION,) = re.findall(r"```toml\n(.*?)```", PAGE, re.S)
SERVER = ROOT / "tests/servers/sound_wizard.py"


def aimed_at(example, written, target):
    """The example, with another target in place of the one that is written in it."""
    assert example.count(written) == 1
    return example.replace(written, target)
