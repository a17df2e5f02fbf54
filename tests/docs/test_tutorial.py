"""Follows the walk-throughs: their Python blocks become server.py, and their console blocks are run."""

import re
import shlex
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

import inspector
from inspector.cli import main
from tests.docs.test_reference import sections_of
from tests.support import warm
from tests.support.processes import ROOT

TUTORIAL = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
EVIDENCE = r"\b[0-9a-f]{10}:[0-9a-f]{10}\b"


class Reader:
    def __init__(self, playground_url):
        python = shlex.join(warm.python())
        self.real = {"-t playground": f"-t {playground_url}", "-- python": f"-- {python}"}

    def run(self, command):
        for written, real in self.real.items():
            command = command.replace(written, real)
        program, *args = shlex.split(command)
        assert program == "mrtr"
        return CliRunner().invoke(main, args, catch_exceptions=False)

    def follow(self, text):
        server = Path("server.py")
        for language, block in re.findall(r"^```(\w+)\n(.*?)^```", text, re.M | re.S):
            if language == "python":
                server.write_text(block)
            elif language == "diff":
                server.write_text(patched(server.read_text(), block))
            elif language == "toml":
                Path("mrtr.toml").write_text(Path("mrtr.toml").read_text() + block)
            elif language == "console":
                self.run_and_compare(block)

    def run_and_compare(self, block):
        for step in re.split(r"^\$ (?=mrtr)", block, flags=re.M)[1:]:
            step, _, code = step.partition("$ echo $?\n")
            command, *expected = step.splitlines()
            result = self.run(command)
            assert result.exit_code == int(code or 0), result.output
            printed = iter(result.stdout.splitlines())
            for line in expected:
                pattern = f"({EVIDENCE})".join(map(re.escape, re.split(EVIDENCE, line)))
                found = next(filter(None, (re.match(pattern, each) for each in printed)), None)
                assert found, f"{command} does not print {line!r}:\n{result.stdout}"
                self.real |= zip(re.findall(EVIDENCE, line), found.groups(), strict=True)


def patched(text, diff):
    for hunk in diff.split("@@\n"):
        old, new = ("".join(re.findall(f"^[ {sign}](.*\n)", hunk, re.M)) for sign in "-+")
        assert old in text
        text = text.replace(old, new)
    return text


@pytest.fixture
def reader(tmp_path, monkeypatch, playground_url):
    monkeypatch.chdir(tmp_path)
    return Reader(playground_url)


def test_the_tutorial_works_and_its_workflow_catches_the_bug(reader, monkeypatch, tmp_path_factory):
    server = Path("server.py")
    reader.follow(TUTORIAL)
    (guard,) = re.findall(r"- run: (mrtr .*)", TUTORIAL)
    assert f"$ {guard}\n" in TUTORIAL
    clone = tmp_path_factory.mktemp("clone")
    for committed in ("server.py", "mrtr.toml", "traces"):
        shutil.move(committed, clone)
    monkeypatch.chdir(clone)
    server.write_text(server.read_text().replace('answer.action != "accept"', "False"))
    result = reader.run(f"{guard} --data-dir {shlex.quote(str(tmp_path_factory.mktemp('ci')))}")
    assert result.exit_code == 1 and "1 branch: 1 failed" in result.stdout
    assert ElementTree.parse("check.xml").find(".//testcase[failure]") is not None


def test_the_finding_in_the_readme_is_one_that_the_tutorial_prints():
    (finding,) = re.findall(r"^```\n(error .*?)^```", (ROOT / "README.md").read_text("utf-8"), re.M | re.S)
    assert set(finding.splitlines()) <= set(TUTORIAL.splitlines())


def test_a_server_moves_from_mid_call_questions_to_rounds(reader):
    # The other tries find nothing here, and take seconds.
    reader.real["--clients"] = "--try sent-again --try second-instance --clients"
    reader.follow(sections_of("replay.md")["Move a server from mid-call questions to MRTR"])
    (recorded,) = inspector.load("traces")
    assert {round.ask.key.split("-")[0] for round in recorded.rounds if round.asks} == {"request"}
