"""What is learned from two replays, and what stays exact."""

import json
from datetime import UTC, datetime, timedelta
from itertools import count
from types import SimpleNamespace
from uuid import UUID

import pytest

import inspector
from inspector.answers.varying.alignment import words_across_runs
from inspector.answers.varying.shapes import fits, shape_of
from inspector.replay.learning import possible_links
from tests.support.records import conversation_of
from tests.support.scripted import asks, done, error, form, scripted, tool


@pytest.mark.parametrize(
    ("seen", "shape", "unlike"),
    [
        (["ord_3f9a12bc45de", "ord_3e0000aa11bb"], "ord_{hex 12}", "inv_3f9a12bc45de"),
        (["3f9a12bc-0000-4000-8000-0123456789ab", "0b9a12bc-0000-4000-8000-0123456789ab"], "uuid", "None"),
        (["9", "10"], "counter", "-1"),
        (["INV9", "INV10"], "INV{counter}", "INVx"),
        (["1.5s", "12.25s"], "{number}s", "1.5h"),
        (["10:02", "2026-01-02T03:04:05.6+01:00", "Tue, 29 Dec 2026 10:02:03"], "time", "never"),
        (["GC-ABCDEFGH", "GC-AXYZWVUT"], "GC-{token 8}", "GC-FAILED"),
        (["20261229-0001", "20261229-0002"], "token 13", "0002"),
        (
            ["Thu Jan  1 03:04:05 UTC 2026", "1st March", "Dec 31", "31-Dec-26", "31/12/26"],
            "time",
            "Market 5",
        ),
        (["fCjS0h8OcTaR0AAC5Ev29w==", "3Y7Pz4jvs9jjR/i9fcu+wg=="], "base64 24", "None"),
        (["report-1a2b3c.pdf", "report-9f8e7d.pdf"], "report-{hex 6}.pdf", "report-9f8e7d.exe"),
    ],
)
def test_shapes(seen, shape, unlike):
    assert shape_of(seen) == shape
    assert all(fits(shape, each) for each in seen)
    assert not fits(shape, unlike)


@pytest.fixture(scope="module")
def connected():
    with scripted(["echo", tool("make"), tool("use")]) as server, inspector.connect(server.url) as client:
        yield server, client


@pytest.fixture
def after_learning(connected, tmp_path):
    """Records the first reply, learns from the next two, and gives the verdicts on the others."""
    server, client = connected

    def run(*texts):
        server.on("tools/call", *(done(each) for each in texts))
        trace = client.call("echo").conversation.save(tmp_path / "one.mrtr.json")
        reports = [client.replay(trace, learn=True), *(client.replay(trace) for _ in texts[3:])]
        return [report.passed for report in reports]

    return run


def test_a_counter_varies_only_in_its_own_place(after_learning):
    texts = [f"Order #{order}: {items} item" for order, items in ((1, 1), (2, 1), (3, 1), (17, 1), (18, 18))]
    assert after_learning(*texts) == [True, True, False]


def test_json_in_text_and_text_without_spaces(after_learning):
    texts = [json.dumps({"id": id, "total": total}) for id, total in ((4, 4), (5, 4), (6, 4), (9, 4), (9, 9))]
    assert after_learning(*texts) == [True, True, False]
    texts = [
        f"订单a{digit * 7}已{word}" for digit, word in zip("12345", ["创建"] * 4 + ["失败"], strict=True)
    ]
    assert after_learning(*texts) == [True, True, False]


def test_what_both_runs_changed_alike_is_a_difference_unless_it_is_a_date(after_learning):
    assert after_learning("Total 40", "Total 41", "Total 41", "Total 40") == [False, True]
    assert after_learning("On 2020-01-01", "On 2020-01-02", "On 2020-01-02", "On 2021-05-05") == [True, True]
    assert after_learning(*["Since 2020-01-01"] * 3, "Since 2020-01-02") == [True, False]


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%a %b %d %H:%M:%S %Y",
        "%d %B",
        "%d/%m/%y",
        "%d-%b-%Y",
        "%m/%d/%Y, %I:%M\u202f%p",
        "a_%Y%m%d_%H%M%S.zip",
    ],
)
def test_the_present_is_learned_before_the_clock_has_moved(after_learning, spelling):
    now = datetime.now(UTC)
    today, later = (f"Made on {each:{spelling}}" for each in (now, now + timedelta(days=400.5)))
    assert after_learning(today, today, today, later, "Made on never") == [True, True, False]


def test_a_date_in_a_word_varies_only_if_it_is_the_present_and_the_rest_is_the_same(after_learning):
    assert after_learning(*["a-2020-01-01.zip"] * 3, "a-2020-01-02.zip") == [True, False]
    today = f"{datetime.now(UTC):%Y-%m-%d}"
    assert after_learning(f"a-{today}.zip", f"b-{today}.zip", f"b-{today}.zip") == [False]


def test_base64_is_one_value_whatever_signs_it_has(after_learning):
    texts = [f"etag={start}S0h8OcTaR0AAC5Ev29w==." for start in ("fCj", "a/b", "+/c", "d+e", "short")]
    assert after_learning(*texts) == [True, True, False]


def test_an_id_of_another_length_names_the_shape_to_widen(connected, tmp_path):
    server, client = connected
    server.on("tools/call", *(done(f"Order {id}") for id in ("k1x2z3", "m4x5z6", "p7x8z9", "q1x2z", "None")))
    trace = client.call("echo").conversation.save(tmp_path / "one.mrtr.json")
    client.replay(trace, learn=True)
    assert "order does not have its shape, token 6" in str(client.replay(trace))
    assert "shape" not in str(client.replay(trace))


def test_a_counter_is_linked_to_its_id_and_not_to_an_equal_quantity(connected, tmp_path):
    server, client = connected
    numbers, wrong = count(1), []

    def reply(request):
        given = request.params["arguments"]
        if request.params["name"] == "make":
            return done(f"Order {next(numbers)}")
        return done(f"Sent {given['quantity']} for order {given['order_id'] + len(wrong)}")

    server.on("tools/call", reply)
    calls = client.call("make"), client.call("use", {"order_id": 1, "quantity": 1})
    trace = inspector.save(tmp_path / "two.mrtr.json", [each.conversation for each in calls])
    assert client.replay(trace, learn=True).passed
    assert client.replay(trace).passed
    assert server.received("tools/call")[-1].params["arguments"] == {"order_id": 6, "quantity": 1}
    wrong.append(True)
    (difference,) = client.replay(trace).differences
    assert (difference.before, difference.after) == ("Sent 1 for order 7", "Sent 1 for order 8")


def test_a_token_that_was_redacted_is_linked_and_never_written(connected, tmp_path):
    server, client = connected
    tokens = (f"tok{number}A9b8C7d6E5f4" for number in count(1))

    def reply(request):
        is_login = request.params["name"] == "make"
        return done(structuredContent={"access_token": next(tokens)}) if is_login else done("Welcome")

    server.on("tools/call", reply)
    calls = client.call("make"), client.call("use", {"access_token": "tok1A9b8C7d6E5f4"})
    trace = inspector.save(tmp_path / "login.mrtr.json", [each.conversation for each in calls])
    learning = client.replay(trace, learn=True)
    assert client.replay(trace).passed
    assert server.received("tools/call")[-1].params["arguments"] == {"access_token": "tok4A9b8C7d6E5f4"}
    assert "A9b8" not in trace.read_text() + str(learning)


def test_a_pick_follows_its_label_even_with_nothing_learned(connected, tmp_path):
    server, client = connected

    def listing(*titles):
        options = [{"const": str(at), "title": title} for at, title in enumerate(titles)]
        return asks(pick=form("Which?", item={"type": "string", "oneOf": options}))

    server.on("tools/call", listing("Mug", "Cap"), done(), listing("Cap", "Bag", "Mug"), done())
    client.replay(client.call("echo").accept(item="0").conversation)
    assert server.received("tools/call")[-1].params["inputResponses"]["pick"]["content"] == {"item": "2"}


def test_args_change_a_single_call(mrtr, connected, tmp_path):
    server, client = connected
    server.on("tools/call", done())
    trace = client.call("echo", {"a": 1, "b": 2}).conversation.save(tmp_path / "one.mrtr.json")
    mrtr("replay", trace, "--args", '{"b": 3}', "-t", server.url)
    assert server.received("tools/call")[-1].params["arguments"] == {"a": 1, "b": 3}
    client.call("echo").conversation.save(tmp_path / "other.mrtr.json")
    refused = mrtr("replay", tmp_path, "--args", '{"b": 3}', "-t", server.url, code=2)
    assert "--args can change a single call, and these are 2." in refused.stderr


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"shape": "hex"}, "varies/0/shape.*a shape such as"),
        ({"was": "two words"}, "varies/0/was.*one whole word"),
    ],
)
def test_a_placeholder_that_was_edited_wrongly_is_named(connected, tmp_path, edit, cause):
    server, client = connected
    server.on("tools/call", done())
    trace = client.call("echo").conversation.save(tmp_path / "one.mrtr.json")
    document = json.loads(trace.read_text())
    document["conversations"][0]["varies"] = [{"name": "id", "was": "7", "shape": "counter"} | edit]
    trace.write_text(json.dumps(document))
    with pytest.raises(inspector.InputError, match=cause):
        inspector.load(trace)


@pytest.fixture
def scenario(connected, tmp_path):
    """Records and learns `make`, and `use` of what it made. The reply of `use` can then be changed."""
    server, client = connected

    def learned(make, use, ids, argument="order_id"):
        shop, ids, minutes = SimpleNamespace(use=use, made=[], back=1, payments=0), iter(ids), count(10)

        def reply(request):
            if request.params["name"] == "make":
                shop.made.append(next(ids))
                return done(make.replace("ID", str(shop.made[-1])))
            if request.params["arguments"][argument] != shop.made[-1]:
                return done("No such order")
            shop.payments += 1
            text = shop.use.replace("ID", str(shop.made[-shop.back])).replace("OWN", str(shop.payments))
            return done(text.replace("RIGHT", str(shop.made[-1])).replace("TIME", f"10:{next(minutes)}"))

        server.on("tools/call", reply)
        calls = client.call("make"), client.call("use", {argument: shop.made[-1]})
        trace = inspector.save(tmp_path / "two.mrtr.json", [each.conversation for each in calls])
        shop.replay = lambda **options: client.replay(trace, **options)
        shop.learned = shop.replay(learn=True).learned
        return shop

    return learned


def test_only_arguments_and_answers_are_offered_for_linking():
    first = conversation_of(done("Make a call about quince"))
    second = conversation_of(done("Done"), arguments={"fruit": "quince"})
    assert [link.sent.was for link in possible_links([first, second])] == ["quince"]


NUMBERS = range(1, 9)
UUIDS = [f"{digit}b9a12bc-0000-4000-8000-0123456789ab" for digit in NUMBERS]


@pytest.mark.parametrize(
    ("make", "use", "ids"),
    [
        ('{"status": "open", "id": ID}', '{"amount": 40, "refunded": ID}', NUMBERS),
        ("{'customer': 'Ada', 'id': ID}", "Payment for ID done", NUMBERS),
        ("Created ID", "Customer: Ada\nNumber: ID", NUMBERS),
        ("Your order is ready: ID", "Cancelled #ID", NUMBERS),
        ("Order ID", "Ticket ID", [f"o{number}" for number in NUMBERS]),
        ("Here: ID", "Paid ID", ["calm-otter", "brave-heron", "lucky-maple", "swift-river", "amber-tiger"]),
        ("Made ID", "Wrote invoice_ID.pdf", UUIDS),
        (r'{"text": "Made:\nID"}', r'{"text": "\u6ce8ID"}', [f"ord_{digit}a2b3c" for digit in NUMBERS]),
    ],
)
def test_an_id_is_linked_however_it_is_worded_and_the_wrong_one_fails(scenario, make, use, ids):
    shop = scenario(make, use, ids)
    assert shop.replay().passed
    shop.back = 2
    assert [branch.status for branch in shop.replay().branches] == ["passed", "differs"]


@pytest.mark.parametrize(
    "use",
    [
        "Payment OWN for ID",
        '{"id": OWN, "order_id": ID}',
        "Invoice made with id OWN",
        "Order OWN",
        "bill-OWN.pdf",
    ],
)
def test_a_counter_that_moves_in_step_is_not_linked(scenario, use):
    shop = scenario("Order ID", use, NUMBERS)
    shop.payments += 20
    assert shop.replay().passed


def test_a_placeholder_is_not_named_after_the_member_before_it(scenario):
    shop = scenario("Order ID", '{"amount": 40, "ref": "RF-00OWN"}', NUMBERS)
    assert shop.learned[-1].startswith("use: RF varies")


def test_what_varies_still_does_after_an_update_that_rewords_it(scenario):
    shop = scenario("Order ID", "Order ID paid at TIME: 1 item", NUMBERS)
    shop.use = "Purchase ID was paid around TIME: 1 item"
    assert [branch.status for branch in shop.replay(update=True).branches] == ["passed", "updated"]
    assert shop.replay().passed
    shop.back = 2
    assert not shop.replay().passed


def test_what_varies_still_does_after_an_update_that_drops_a_question(connected, tmp_path):
    server, client = connected
    asking = asks(sure=form("Sure?"))
    server.on("tools/call", *(each for n in (1, 2, 3) for each in (asking, done(f"Order {n} at 10:0{n}"))))
    trace = client.call("echo").accept().conversation.save(tmp_path / "one.mrtr.json")
    client.replay(trace, learn=True)
    server.on("tools/call", done("Order 4 at 10:04"), done("Order 5 at 10:05"))
    client.replay(trace, update=True)
    assert client.replay(trace).passed


def test_calls_that_only_share_a_catalogue_do_not_block_each_other(connected, tmp_path):
    server, client = connected

    def run(sku, first="Made"):
        listing = asks(
            pick=form("Which?", item={"type": "string", "oneOf": [{"const": sku, "title": "Mug"}]})
        )
        return listing, done(first), listing, done("Used")

    server.on("tools/call", *run("sku_1a2b"), *run("sku_2c3d"), *run("sku_3e4f"), *run("sku_4a5b", "Failed"))
    calls = [client.call(name).accept(item="sku_1a2b").conversation for name in ("make", "use")]
    trace = inspector.save(tmp_path / "two.mrtr.json", calls)
    assert client.replay(trace, learn=True).passed
    assert [branch.status for branch in client.replay(trace).branches] == ["differs", "passed"]


def test_a_check_that_the_library_saves_replays_clean(connected, tmp_path):
    server, client = connected
    numbers = count(0xA1B2C3)
    server.on("tools/call", lambda _: done(f"Made ord_{next(numbers):x}"))
    trace = client.check("echo", budget=2).conversation.save(tmp_path / "check.mrtr.json")
    assert client.replay(trace).passed


@pytest.mark.parametrize("planted", [{"price": 13}, {"user": str(UUID(int=8))}])
def test_a_check_learns_nothing_that_stayed_beside_its_like(connected, tmp_path, planted):
    server, client = connected
    numbers, facts = count(12), {"price": 12, "user": str(UUID(int=7))}

    def reply(_):
        number = next(numbers)
        balance = {"amount": number, "entry": str(UUID(int=number))}
        return done(json.dumps({"charged": {"amount": facts["price"], "to": facts["user"]}, "left": balance}))

    server.on("tools/call", reply)
    trace = client.check("echo", budget=2).conversation.save(tmp_path / "check.mrtr.json")
    assert client.replay(trace).passed
    facts |= planted
    assert not client.replay(trace).passed


def test_what_other_clients_get_is_not_taken_for_a_value_that_varies(connected, tmp_path):
    server, client = connected

    def reply(request):
        declared = request.params.get("_meta", {}).get("io.modelcontextprotocol/clientCapabilities", {})
        return done(f"Total {10 if 'sampling' in declared else 20}")

    server.on("tools/call", reply)
    report = client.check("echo", budget=1, clients=["python-sdk", "claude-ai"])
    saved = json.loads(report.conversation.save(tmp_path / "check.mrtr.json").read_text("utf-8"))
    assert {branch[-1].text for branch in report.conversation.branches} == {"Total 10", "Total 20"}
    assert "varies" not in saved["conversations"][0]


@pytest.mark.parametrize("codes", [(-32602, -32603, -32602, -32601), (4001, 4002, 4001, 4003)])
def test_an_error_code_is_never_learned(connected, tmp_path, codes):
    server, client = connected
    server.on("tools/call", *(error(code, "No") for code in codes))
    trace = client.call("echo").conversation.save(tmp_path / "one.mrtr.json")
    client.replay(trace, learn=True)
    assert not client.replay(trace).passed


def test_a_name_that_ends_in_a_double_s_is_no_plural(scenario):
    shop = scenario("Order ID", "Process OWN", NUMBERS)
    assert shop.learned[-1].startswith("use: process varies")


@pytest.mark.parametrize(
    ("make", "use", "ids"),
    [
        ("Order ID created.", "Refunded ID.", [f"{letter}kmnprst" for letter in "abcdefgh"]),
        ("Rechnung ID", "Bezahlt: ID", [f"INV/2027/012{number}" for number in NUMBERS]),
        ("Order ID", "Ticket ID", NUMBERS),
        ("Order ID", "Wrote order-ID.pdf", NUMBERS),
        ("Order ID", "Wrote invoice_ID.pdf for ID", [f"ord_{digit}a2b3c" for digit in NUMBERS]),
    ],
)
def test_a_value_that_is_equal_in_every_run_is_linked_whatever_it_is_called(scenario, make, use, ids):
    shop = scenario(make, use, ids, argument="order")
    assert shop.replay().passed
    shop.back, shop.use = 2, use.replace("for ID", "for RIGHT")
    assert [branch.status for branch in shop.replay().branches] == ["passed", "differs"]


def test_a_linked_value_in_a_longer_word_outlives_an_update(scenario):
    shop = scenario("Order ID", "Wrote order-ID.pdf", NUMBERS)
    shop.use = "Wrote order-ID.pdf today"
    assert [branch.status for branch in shop.replay(update=True).branches] == ["passed", "updated"]
    assert shop.replay().passed


def test_words_across_runs_says_which_vary_in_any_language():
    runs = [
        {"text": f"Bestellung {code} kostet 40", "nr": number}
        for code, number in (("kmz", 1), ("prt", 1), ("kmz", 2))
    ]
    varying = [(seen.word.was, seen.others) for seen in words_across_runs(runs[0], runs[1:]) if seen.varies]
    assert varying == [("kmz", ("prt", "kmz")), ("1", ("1", "2"))]


@pytest.mark.parametrize(
    "crash", [error(-32603, "Internal error"), done("Error executing tool echo", isError=True)]
)
def test_an_exception_is_neither_a_pass_nor_accepted(connected, tmp_path, crash):
    server, client = connected
    server.on("tools/call", done(), crash, crash, crash)
    good, bad = (client.call("echo").conversation.save(tmp_path / f"{name}.mrtr.json") for name in "ab")
    (again,), (new,) = client.replay(bad).branches, client.replay(good, update=True).branches
    assert (again.status, "crashes, as it did" in again.message, new.status) == ("broken", True, "differs")
