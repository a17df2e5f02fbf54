"""A project file gives every front end its server, its settings and its accepted findings."""

import json
import os
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import inspector
from inspector.app.project import find_project
from inspector.app.project_writing import accept_finding, set_arguments, withdraw_acceptance
from inspector.errors import InputError
from tests.support.billing import Billing, billing
from tests.support.processes import ROOT
from tests.support.scripted import asks, done, form, scripted, tool

PYTHON = json.dumps(sys.executable)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (folder := tmp_path / "shop").mkdir()
    monkeypatch.chdir(folder)
    return folder


def write(text):
    Path("mrtr.toml").write_text(text)
    Path("mrtr.toml").chmod(0o644)


def checked(mrtr, *flags, code):
    return json.loads(mrtr("check", "--yes", "--json", *flags, code=code).stdout)


def serious(output):
    return {found["id"]: found["rule"] for found in output["findings"] if found["severity"] != "info"}


def test_a_clone_gets_the_same_result_from_any_folder(mrtr, folder, monkeypatch):
    shutil.copy(ROOT / "tests/servers/ledger.py", folder)
    mrtr("init", "--env", "BUG=early", "--not-secret", "BUG", "--", sys.executable, folder / "ledger.py")
    text = Path("mrtr.toml").read_text()
    assert "copy = true" in text and str(folder) not in text
    assert "exists already" in mrtr("init", "-t", "playground", code=2).stderr
    write(f'budget = 25\nskip-tool = "write"\n{text}')
    mrtr("call", "pay", "--auto", "--changes", "--save", "traces/pay.mrtr.json")
    first = checked(mrtr, code=1)
    assert "effect-before-consent" in serious(first).values()
    assert [check["name"] for check in first["checks"]].count("write") == 0
    assert not Path("shop.db").exists()

    monkeypatch.chdir(shutil.copytree(folder, folder.with_name("clone")) / "traces")
    second = checked(mrtr, "--seed", 5, code=1)
    assert serious(second) == serious(first)
    assert [branch["status"] for branch in second["replay"]["branches"]] == ["passed"]
    assert "Using ../mrtr.toml" in mrtr("replay").stderr


def test_harmless_changes_are_left_out_of_checks_calls_and_replays(mrtr, folder):
    shutil.copy(ROOT / "tests/servers/ledger.py", folder)
    write(server := f'command = [{PYTHON}, "ledger.py"]\ncopy = true\nchanges = true\nskip-tool = "write"\n')
    assert "shop.db audit" in mrtr("call", "pay", "--auto", "--json", "--save", "traces/a.mrtr.json").stdout
    write(f'{server}ignore-change = ["shop.db audit", "*.log"]\n')
    seen = mrtr("call", "pay", "--auto", "--json").stdout
    assert "shop.db charges" in seen and "audit" not in seen and "server.log" not in seen
    output = checked(mrtr, "--budget", 20, "--strict", code=0)
    assert output["replay"]["branches"][0]["status"] == "passed" and "audit" not in str(output)


def test_a_failing_trace_fails_the_one_command(mrtr, folder):
    with billing() as (connected, data):
        write(f'target = "{connected.address}"\nbudget = 20\n[tools.pay]\nargs.bill_id = "B-7000"')
        mrtr("call", "pay", "--answer", "sure=decline", "--save", "traces/no.mrtr.json")
        data.bills["B-7000"]["cents"] = 99_00
        assert "replays the project's 1 trace, with calls of pay" in mrtr("check", code=2).stderr
        write(f'target = "{connected.address}"\nbudget = 20\nskip-tool = ["add_fee"]')
        output = checked(mrtr, "--junit", "all.xml", "--report", "all.md", code=1)
    assert not serious(output) and output["replay"]["branches"][0]["status"] == "differs"
    suites = {suite.get("name"): suite.get("failures") for suite in ElementTree.parse("all.xml").getroot()}
    assert (suites["traces/no.mrtr.json"], suites["pay"]) == ("1", "0")
    assert Path("all.md").read_text().startswith("# A trace did not pass")


def test_an_accepted_finding_is_listed_and_does_not_fail(mrtr, folder):
    with billing("ignores cancel", bills=400) as (connected, data):
        write(f'# Ours.\ntarget = "{connected.address}"  # Local.\n')
        quick = ("--try", "cancel", "pay")
        (finding_id,) = serious(checked(mrtr, *quick, "--report", "a.md", code=1))
        assert "**How to fix it:** `" not in (report := Path("a.md").read_text()) and "How to fix" in report
        accept_finding(find_project(), finding_id, "Cancel means <b>yes</b> here.")
        files = ("--junit", "a.xml", "--report", "a.html", "--save", "traces/a.mrtr.json")
        said = mrtr("check", "--yes", "--strict", *quick, *files).stdout
        assert "Reason: Cancel means" in said and "besides 1 accepted finding" in said
        assert ElementTree.parse("a.xml").getroot().get("failures") == "0"
        assert "Accepted: Cancel means" in Path("a.xml").read_text()
        assert "Cancel means &lt;b&gt;yes" in (html := Path("a.html").read_text()) and 'href="#' not in html
        assert '<details class="opens" open>' in html.partition("<h2>Tools")[2]
        assert checked(mrtr, *quick, code=0)["findings"][0]["accepted"].startswith("Cancel means")
        mrtr("export", checked(mrtr, *quick, code=0)["findings"][0]["evidence"], "-o", "traces/a.mrtr.json")
        assert "Reason: Cancel means" in mrtr("replay").stdout
        with inspector.connect() as server:
            report = server.check("pay", tries="cancel")
            assert report.passed and report.findings[0].id == finding_id and "Reason" in str(report)
        withdraw_acceptance(find_project(), finding_id)
        mrtr("replay", code=1)

        accept_finding(find_project(), finding_id, "For now.")
        data.bug = ""
        assert checked(mrtr, *quick, code=0)["noLongerFound"] == []
        assert checked(mrtr, code=0)["noLongerFound"] == [{"id": finding_id, "reason": "For now."}]


def test_an_id_is_the_same_on_other_data_and_with_another_seed(mrtr, folder):
    def ids(data, *flags):
        with scripted(data.tools) as server:
            server.on("tools/call", data)
            return serious(checked(mrtr, "pay", "-t", server.url, "--try", "cancel", *flags, code=1))

    elsewhere = Billing("ignores cancel")
    elsewhere.bills = {f"X-{n}": {"cents": 4400 + n, "paid": False} for n in range(900, 940)}
    assert ids(Billing("ignores cancel")) == ids(elsewhere, "--seed", 9)


def test_each_bug_has_its_own_id_and_a_fault_of_the_whole_server_has_one(mrtr, folder):
    audit = []

    def ignoring_both_answers(request):
        if request.params["name"] == "log":
            return done(json.dumps({"audit": audit}))
        audit.append({"event": "call"})
        key = {None: "sure", "sure": "really"}.get(request.params.get("requestState"))
        return asks(key, **{key: form("Go on?")}) if key else done("Deleted.")

    with scripted([tool("a"), tool("b"), tool("log") | {"annotations": {"readOnlyHint": True}}]) as server:
        server.on("tools/call", ignoring_both_answers)
        flags = ("-t", server.url, "--try", "decline", "--try", "every-round")
        output, of_b = checked(mrtr, *flags, code=1), checked(mrtr, "b", *flags, code=1)
    rules = list(serious(output).values())
    assert (rules.count("decline-ignored"), rules.count("effect-every-round")) == (4, 1)
    assert "effect-every-round" in serious(of_b).values() and serious(of_b).items() < serious(output).items()


def test_secrets_stay_out_of_the_file_and_away_from_other_servers(mrtr, folder, server, monkeypatch):
    def greet(request):
        answer = request.params.get("inputResponses", {}).get("who")
        return (
            done(f"Hi {answer['content']['word']}") if answer else asks("s", who=form("Who?", word="string"))
        )

    server.on("tools/call", greet)
    said = mrtr(
        "init", "-t", f"{server.url}?api_key=k-31337abc", "-H", "Authorization: Bearer t-90210xyz"
    ).stderr
    assert "API_KEY, AUTHORIZATION" in said
    text = Path("mrtr.toml").read_text()
    assert "31337" not in text and "90210" not in text and "Bearer ${AUTHORIZATION}" in text
    assert "not set: API_KEY, AUTHORIZATION" in mrtr("list", code=2).stderr
    monkeypatch.setenv("API_KEY", "k-31337abc")
    monkeypatch.setenv("AUTHORIZATION", "t-90210xyz")
    write(f'{text}\n[tools.echo]\nset.word = "${{WORD}}"')
    assert "variable WORD" in mrtr("call", "echo", code=2).stderr
    monkeypatch.setenv("WORD", "xylophone")
    shown = mrtr("call", "echo", "--json", "--save", "traces/a.mrtr.json").output
    assert "xylophone" not in shown + Path("traces/a.mrtr.json").read_text()
    assert "xylophone" in str(server.requests[-1].params) and "t-90210xyz" in str(server.requests[-1].headers)
    mrtr("replay")
    assert "xylophone" in str(server.requests[-1].params)
    assert "Hi Ada" in mrtr("call", "echo", "--set", "word=Ada").stdout
    with scripted() as other:
        other.on("tools/call", greet)
        mrtr("call", "echo", "--auto", "-t", other.url)
        sent = str([(request.headers, request.params) for request in other.requests])
        assert "90210" not in sent and "xylophone" not in sent


def test_init_hides_the_secrets_of_a_command(mrtr, folder):
    shutil.copy(ROOT / "tests/servers/ledger.py", folder)
    words = ("--token", "s3cr3t-one", "--db=postgres://me:s3cr3t-two@localhost/x", f"--data={folder}/data")
    mrtr(
        "init",
        "--env",
        "KEY=s3cr3t-three",
        "--state-key",
        "s3cr3t-4",
        "--",
        sys.executable,
        "ledger.py",
        *words,
    )
    assert "s3cr3t" not in Path("mrtr.toml").read_text()
    written = ("--token", "${TOKEN}", "--db=postgres://me:${PASSWORD}@localhost/x", "--data=data")
    assert find_project().server.command[2:] == written


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("budgte = 3", "no key “budgte”. Did you mean “budget”?"),
        ('budget = "3"', "“budget” takes a whole number above 0"),
        ("[tools.pay]\narg = {}", "under [tools.pay]. Did you mean “args”?"),
        ("[tools.pay]\nbudget = 3", "belongs above"),
        ("[tools.pay]\nargs.day = 2026-01-01", "JSON values"),
        ('[[accept]]\nid = "abc"', "a “reason”"),
        ('command = "x"', "Name the server once"),
        ("copy = ", "not valid TOML"),
        ('skip-tool = "wizrad"', "wizard"),
        ('skip-try = "declin"', "Did you mean “decline”?"),
        ('traces = "nowhere"', "does not exist"),
    ],
)
def test_a_mistake_in_the_file_is_named(mrtr, folder, text, said):
    write(f'target = "playground"\n{text}')
    assert said in mrtr("check", code=2).stderr


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes.")
def test_a_file_that_others_can_write_is_refused(mrtr, folder, monkeypatch):
    write('target = "playground"')
    Path("mrtr.toml").chmod(0o666)
    assert "other users can write" in mrtr("list", code=2).stderr
    monkeypatch.setenv("MRTR_PROJECT", "mrtr.toml")
    assert find_project().server.target == "playground"
    monkeypatch.setenv("MRTR_PROJECT", "none")
    assert find_project().file is None


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_writing_keeps_the_comments(folder, newline):
    lines = ["\ufeff# Ours.", 'target = "playground"  # Built in.', "[tools.a]", "# Why.", "set.x = 1", ""]
    write("")
    Path("mrtr.toml").write_bytes(newline.join(lines).encode())
    project = accept_finding(find_project(), "abc123", 'It says "no".\nTwice.')
    project = set_arguments(set_arguments(project, "a", {"n": [{"m": 1}]}), "b.c", {"token": "${T}"})
    assert project.accepted == {"abc123": 'It says "no".\nTwice.'} and project.arguments("a") == {
        "n": [{"m": 1}]
    }
    text = Path("mrtr.toml").read_bytes().decode()
    assert all(f"{line.lstrip(chr(0xFEFF))}{newline}" in text for line in lines)
    with pytest.raises(InputError, match="looks like a secret"):
        set_arguments(project, "a", {"password": "hunter2"})


def test_secrets_inside_a_shell_line_or_an_argument_stay_out_of_the_file(mrtr, folder):
    shutil.copy(ROOT / "tests/servers/ledger.py", folder)
    mrtr("init", "--", "sh", "-c", f"{sys.executable} ledger.py --token hunter2abc99")
    assert "hunter2abc99" not in (text := Path("mrtr.toml").read_text()) and "${TOKEN}" in text
    with pytest.raises(InputError, match="looks like a secret"):
        set_arguments(find_project(), "pay", {"credentials": {"value": "hunter2"}})
