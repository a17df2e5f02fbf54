"""Side effects, as Explore and Check see them through a probe."""

import json
import secrets
import shlex
import time
from itertools import count

import pytest

import inspector
from inspector.client.changes.readings import Comparer, described
from tests.check.flows import serving
from tests.support.scripted import asks, done, form, scripted

EFFECTS = {
    "": [],
    "holds and releases": [],
    "charges on decline": ["effect-after-decline"],
    "charges on false": ["effect-after-decline"],
    "charges twice": ["effect-repeated"],
}
TRIES_OF_EFFECTS = ["decline", "cancel", "choice", "every-round", "sent-again"]


class Till:
    """Asks for a confirmation, then for a tip that may be declined. Its ledger has parts that never rest."""

    def __init__(self, fault):
        self.fault, self.paid, self.held, self.reads = fault, [], set(), count()

    def __call__(self, request):
        if request.params["name"] == "ledger":
            return done(json.dumps({"reads": next(self.reads), "paid": self.paid, "held": bool(self.held)}))
        answers, order = request.params.get("inputResponses", {}), request.params.get("requestState")
        if "tip" in answers and order:
            self.paid += [order] * (order not in self.paid or self.fault == "charges twice")
            return done("Paid")
        if "pay" not in answers:
            self.held |= {"seat"} if self.fault == "holds and releases" else set()
            return asks(secrets.token_hex(8), pay=form("Pay?", confirm="boolean"))
        self.held.clear()
        if answers["pay"].get("content", {}).get("confirm") is True:
            return asks(order, tip=form("A tip?", generous="boolean"))
        self.paid += [order] * (
            self.fault == f"charges on {answers['pay']['action'].replace('accept', 'false')}"
        )
        return done("Not paid")


def effects(report):
    return [each.rule for each in report.findings if each.rule.startswith("effect-")]


@pytest.mark.parametrize("fault", EFFECTS)
def test_explore_and_check_report_each_wrong_effect_once(fault):
    for use in ("explore", "check"):
        with serving(Till(fault), ["order", "ledger"]) as (connected, _):
            report = getattr(connected, use)("order", effects="ledger", tries=TRIES_OF_EFFECTS)
        # Explore also takes a box that charges when it is unticked for a path, and sends that again.
        also = ["effect-repeated"] * ((use, fault) == ("explore", "charges on false"))
        assert effects(report) == EFFECTS[fault] + also, use


def test_commands_reset_and_read_a_tool_that_works_once(tmp_path):
    voucher = tmp_path / "voucher"

    def redeem(request):
        if "inputResponses" in request.params:
            return done("Done")
        if not voucher.exists():
            return done("Used up", isError=True)
        voucher.unlink()
        return asks(go=form("Redeem it?"))

    commands = {
        "setup": f"touch {shlex.quote(str(voucher))}",
        "effects_command": f"ls {shlex.quote(str(tmp_path))}",
    }
    with serving(redeem) as (connected, _):
        report = connected.explore("order", **commands)
        voucher.touch()
        assert "Its data ran out" in str(connected.explore("order"))
        with pytest.raises(inspector.InputError, match="workers= cannot go with a probe"):
            connected.explore("order", workers=2, **commands)
        with pytest.raises(inspector.InputError, match="setup command failed with exit code 3"):
            connected.explore("order", setup="exit 3")
    assert [each.name for each in report.endings] == ["result"] and "ran out" not in str(report)
    assert [finding.rule for finding in report.findings] == ["effect-before-consent", "abandoned-lock"]
    assert "removed “voucher”" in report.findings[0].message


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        (asks(go=form("Go?")), "asks a question"),
        (done("No ledger", isError=True), "failed: No ledger"),
        (lambda _: done("".join(secrets.choice("ghijklmn") for _ in range(20))), "something new each time"),
    ],
)
def test_a_probe_that_cannot_tell_is_refused_before_any_run(reply, problem):
    with serving(reply, ["order", "ledger"]) as (connected, server):
        with pytest.raises(inspector.InputError, match=problem):
            connected.explore("order", effects="ledger")
        assert {each.params["name"] for each in server.received("tools/call")} == {"ledger"}


def test_in_text_only_what_changes_by_itself_is_left_out():
    def reading(*rows):
        return "\n".join((*rows, f"At {time.time_ns()}, with {len(rows)} orders, since 09:{len(rows):02}"))

    noise = Comparer("probe", "ledger")
    noise.learn(reading(), reading())
    assert noise.changes(reading("order 1"), reading("order 1")) == []
    changed = described(noise.changes(reading(), reading("order 1")))
    assert changed.startswith("ledger: added “order 1”; ledger: “At ") and "with 1 orders" in changed


def test_a_secret_in_the_data_is_not_shown():
    changed = Comparer("probe", "users").changes(
        {"users": []}, {"users": [{"name": "Ada", "password": "hunter2"}]}
    )
    assert "Ada" in described(changed) and "hunter2" not in described(changed)


@pytest.mark.parametrize(("required", "rules"), [([], []), (["code"], ["effect-after-decline"])])
def test_a_tool_may_go_on_without_a_value_that_it_does_not_require(required, rules):
    sold, question = [], form("Your code?", code={"type": "integer", "enum": [1]})
    question["params"]["requestedSchema"]["required"] = required

    def sell(request):
        if request.params["name"] == "ledger":
            return done(f"{len(set(sold))} sold")
        if "inputResponses" not in request.params:
            return asks(secrets.token_hex(8), code=question)
        sold.append(request.params["requestState"])
        return done()

    with serving(sell, ["order", "ledger"]) as (connected, _):
        assert effects(connected.explore("order", effects="ledger", tries=TRIES_OF_EFFECTS)) == rules


def test_what_a_command_prints_is_shown_without_the_servers_credentials(tmp_path):
    token, log = "planted0token0123456789", tmp_path / "log"
    log.write_text("")

    def logs(request):
        log.write_text(log.read_text() + f"Called by {token}\n" * ("inputResponses" in request.params))
        return done() if "inputResponses" in request.params else asks(go=form("Go?"))

    show = f"cat {shlex.quote(str(log))}"
    with scripted(["order"]) as server:
        server.on("tools/call", logs)
        with inspector.connect(server.url, headers={"X-Api-Key": token}) as connected:
            report = connected.explore("order", effects_command=show, budget=6)
            with pytest.raises(inspector.InputError, match=r"Called by \[secret:"):
                connected.explore("order", setup=f"{show}; exit 3")
    assert "Called by [secret:" in report.findings[0].message
