"""The map as a drawing, and reports in exported files."""

import json
import random
import secrets
from itertools import combinations
from xml.etree import ElementTree

import pytest

from inspector.check.drawing import drawing
from inspector.check.report import START, Edge, Ending, Report, Step
from tests.check.flows import serving
from tests.support.scripted import asks, done, error, form

SECRET = "correct-horse-battery-staple-0123456789"


@pytest.mark.parametrize("seed", range(3))
def test_forty_steps_with_loops_are_drawn_without_overlap(seed):
    chance, ids = random.Random(seed), [START, *(f"s{n}" for n in range(40))]
    pairs = {(chance.choice(ids[max(at - 3, 0) : at]), ids[at]) for at in range(1, 41)}
    pairs |= {(ids[at], chance.choice(ids[max(at - 4, 1) : at + 5])) for at in range(1, 41)} | {("s39", "e")}
    edges = [Edge(*pair, "accept", "a", "a", "way = a") for pair in sorted(pairs)]
    edges += [Edge(each, "e", "decline", "a", "a", "decline") for each in ids[1:]]
    steps = [Step(each, each, "Which?") for each in ids[1:]]
    drawn = drawing(Report("order", "id", steps=steps, endings=[Ending("e", "result", "Done")], edges=edges))
    answers = [each for box in drawn.boxes for each in box.answers]
    assert sorted(map(id, (each.edge for each in answers))) == sorted(map(id, edges))
    shapes = [(box.x, box.y, drawn.box_width, box.height) for box in drawn.boxes]
    shapes += [(each.x, each.y, each.width, each.height) for each in answers if not each.in_box]
    for (x, y, width, height), (other_x, other_y, other_width, other_height) in combinations(shapes, 2):
        assert (
            abs(x - other_x) * 2 >= width + other_width
            or y + height <= other_y
            or other_y + other_height <= y
        )
    assert all(0 <= x - width / 2 < x + width / 2 <= drawn.width for x, _, width, _ in shapes)


def test_a_long_label_leaves_room_for_its_ending():
    labels = {"e": "decline, after plan = enterprise", "f": "cancel"}
    edges = [Edge(START, "s", "accept", "a", "a", "")]
    edges += [Edge("s", end, "decline", "a", "a", label) for end, label in labels.items()]
    endings = [Ending("e", "result", "Charged all the same"), Ending("f", "refusal", "Stopped")]
    step = drawing(
        Report("order", "id", steps=[Step("s", "s", "Sure?")], endings=endings, edges=edges)
    ).boxes[1]
    long, short = step.answers
    assert " ".join(long.lines) == "decline, after plan = enterprise ✓ Charged all the same"
    assert short.lines == ["cancel ⊘ Stopped"]
    assert long.y + long.height < short.y < short.y + short.height < step.y + step.height


def leaky(request):
    if not (answer := request.params.get("inputResponses", {}).get("login")):
        return asks(login=form('<script>"x"]\x00 Sign in', password="string"))
    if answer["action"] == "decline":
        return error(-32603, "No password")
    # Reports cut this in the middle of the password.
    return done(f"{'Welcome. ' * 19}With {answer.get('content', {}).get('password')}")


def test_exports_carry_the_report_with_no_secret_and_no_markup(tmp_path):
    with serving(leaky) as (connected, _):
        reports = {
            use: getattr(connected, use)("order", fields={"password": SECRET}) for use in ("explore", "check")
        }
    names = ("explore.html", "explore.svg", "explore.mmd", "check.html")
    files = {
        name: reports[name.partition(".")[0]].conversation.save(tmp_path / name).read_text("utf-8")
        for name in names
    }
    for name, text in files.items():
        assert ("crashes" in text, SECRET[:13] in text, "<script" in text) == (True, False, False), name
    assert 'class="flow"' in files["explore.html"]
    assert "data was not watched" in files["check.html"]
    assert files["explore.mmd"].startswith("flowchart TD")
    assert "login" in "".join(ElementTree.fromstring(files["explore.svg"]).itertext())
    assert 'class="flow"' in files["check.html"]


def test_a_suite_holds_no_secret_of_a_run_that_it_leaves_out(tmp_path):
    tokens = []

    def mint(request):
        tokens.append(f"77{secrets.token_hex(12)}")
        return done(json.dumps({"api_token": tokens[-1]}))

    with serving(mint) as (connected, _):
        path = connected.explore("order").suite.save(tmp_path / "suite.mrtr.json")
        assert connected.replay(path).passed
    assert not any(each in path.read_text("utf-8") for each in tokens)


def test_a_suite_lets_hex_vary_that_has_no_digit_by_chance(tmp_path):
    stopped = iter(("dfbeacfdbd", "1a2b3c4d5e"))

    def order(request):
        if not (answer := request.params.get("inputResponses", {}).get("go")):
            return asks(go=form("Go?"))
        ticket = next(stopped) if answer["action"] == "cancel" else f"7a{secrets.token_hex(4)}"
        return done(f"Ticket {ticket}: {answer['action']}")

    with serving(order) as (connected, _):
        path = connected.explore("order", budget=4).suite.save(tmp_path / "suite.mrtr.json")
        assert "dfbeacfdbd" in path.read_text("utf-8") and connected.replay(path).passed
