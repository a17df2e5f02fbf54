import subprocess
import sys

from tests.support.processes import ROOT

VIEWS = """
import json

class View:
    shown: str
    picked: str
    forgotten: str

class Encoder(json.JSONEncoder):
    def default(self, o): ...
    def extra(self): ...

def only_tested(): ...

assert View and Encoder
"""
FILES = {
    "inspector/__init__.py": "",
    "inspector/views.py": VIEWS,
    "inspector/api/__init__.py": "def connect(): ...\ndef _left_over(): ...",
    "inspector/pytest_plugin.py": "def pytest_addoption(): ...\ndef helper(): ...",
    "tests/test_views.py": "from inspector.views import only_tested\nonly_tested()",
    "templates/page.html": '{% macro old() %}{% endmacro %}{% macro new() %}<p class="card">{% endmacro %}'
    '{{ new() }} forgotten {{ view.shown }} {{ views | selectattr("picked") }}',
    "static/base.css": ".card, .stale { margin: 0.5em }",
}


def test_it_fails_on_what_is_dead_and_on_nothing_else(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    command = [sys.executable, ROOT / "scripts/dead_code.py", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "")
    named = {line.split("'")[1] for line in done.stdout.splitlines()}
    assert named == {"forgotten", "extra", "only_tested", "_left_over", "helper", "old", "stale"}
