"""A finding in a trace fails while its bug is there, on any data, and passes once it is mended."""

import json

import pytest

import inspector
from tests.support.billing import Billing, billing, nonsense
from tests.support.scripted import scripted

pytest_plugins = ["pytester"]


def exported(mrtr, bug, file, *more):
    """Checks a server with that bug, and exports its worst finding."""
    with billing(bug) as (connected, _):
        check = ("check", "pay", "--yes", "--json", "--budget", 30, "-t", connected.address, *more)
        finding = json.loads(mrtr(*check, code=1).stdout)["findings"][0]
    mrtr("export", finding["evidence"], "-o", file)
    return finding


class Reworded(Billing):
    def reply(self, text, **values):
        return super().reply(nonsense(7)(text), **values)


def elsewhere(bug, kind=Billing):
    """Gives the data of a colleague's server, which has other bills."""
    data = kind(bug)
    data.bills = {f"B-{9000 + 3 * n}": {"cents": 4400 + 10 * n, "paid": False} for n in range(40)}
    return data


def replayed(trace, data):
    with scripted(data.tools) as server:
        server.on("tools/call", data)
        with inspector.connect(server.url) as connected:
            return connected.replay(trace)


@pytest.mark.parametrize("bug", ["ignores cancel", "pays early", "pays again", "crashes on cancel"])
def test_it_fails_with_the_bug_and_passes_without_it_in_other_words(mrtr, tmp_path, bug):
    finding = exported(mrtr, bug, trace := tmp_path / "bug.mrtr.json")
    (branch,) = replayed(trace, elsewhere(bug)).branches
    assert branch.status == "failed" and finding["rule"] in str(branch) and "B-9" in str(branch)
    mended = replayed(trace, elsewhere("", Reworded))
    assert mended.passed and "The bug is gone" in str(mended)
    assert f"{finding['rule']}: " in mrtr("show", trace).stdout


def test_it_does_not_pass_where_it_cannot_be_looked_for(mrtr, tmp_path):
    exported(mrtr, "pays again", trace := tmp_path / "bug.mrtr.json")
    empty = Billing(bills=0)
    (branch,) = replayed(trace, empty).branches
    assert branch.status == "blocked" and "no such open bill" in branch.message


def test_the_markdown_has_all_that_a_fix_needs(mrtr, tmp_path):
    finding = exported(mrtr, "pays again", file := tmp_path / "bug.md")
    text = file.read_text()
    for part in ("message", "remedy", "why", "rule"):
        assert finding[part] in text
    assert "from list_bill" in text and "mrtr check pay --try sent-again" in text and "It changed:" in text


def test_a_saved_suite_never_holds_a_fault_as_expected(mrtr, tmp_path):
    suite = tmp_path / "suite.mrtr.json"
    exported(mrtr, "ignores decline", tmp_path / "bug.md", "--save", suite, "--skip-try", "explore")
    statuses = [branch.status for branch in replayed(suite, Billing("ignores decline")).branches]
    assert statuses.count("failed") == 1
    mended = replayed(suite, Billing())
    assert mended.passed, str(mended)


def test_pytest_makes_one_test_of_a_finding(mrtr, pytester):
    exported(mrtr, "pays again", pytester.path / "bug.mrtr.json")
    for bug, outcome in (("pays again", "failed"), ("", "passed")):
        with billing(bug) as (connected, _):
            pytester.runpytest_inprocess("--mrtr-target", connected.address).assert_outcomes(**{outcome: 1})


def test_state_that_never_expires_is_not_called_mended_without_a_lifetime(mrtr, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = ("--strict", "--try", "state-expired", "--state-lifetime", 0.1)
    trace = tmp_path / "bug.mrtr.json"
    assert exported(mrtr, "", trace, *flags)["rule"] == "state-never-expires"
    (branch,) = replayed(trace, Billing()).branches
    assert branch.status == "blocked" and "state-lifetime" in branch.message
    (tmp_path / "mrtr.toml").write_text('target = "playground"\nstate-lifetime = 0.1\n')
    (tmp_path / "mrtr.toml").chmod(0o644)
    with billing() as (connected, _):
        assert "The bug is still there" in mrtr("replay", trace, "-t", connected.address, code=1).stdout
