from dataclasses import replace

import pytest

from inspector.replay.pairing import compare
from tests.support.records import conversation_of
from tests.support.scripted import asks, done, form


def differences(before, after, ignored=(), revision=None):
    old, new = conversation_of(*before), conversation_of(*after)
    if revision:
        new = replace(new, connections=(replace(new.connections[0], revision=revision),))
    return [(each.pointer, each.before, each.after) for each in compare([old], [new], ignored)[0].differences]


def test_true_and_1_differ_and_key_order_does_not():
    before, after = done(structuredContent={"a": True, "b": 2}), done(structuredContent={"b": 2, "a": 1})
    assert differences([before], [after]) == [("/result/structuredContent/a", True, 1)]


def test_json_inside_text_is_compared_by_path():
    found = differences([done('{"at": 1, "n": 2}')], [done('{"n": 2, "at": 5}')])
    assert found == [("/result/content/0/text/at", 1, 5)]


@pytest.mark.parametrize(
    ("pointer", "left"),
    [
        ("/result/structuredContent/rows/*/at", 1),
        ("/structuredContent", 0),
        ("/result/structuredContent/ro", 3),
    ],
)
def test_an_ignored_path_covers_what_is_below_it(pointer, left):
    before, after = (done(structuredContent={"rows": [{"at": n}, {"at": n, "id": n}]}) for n in (1, 2))
    assert len(differences([before], [after], [pointer])) == left


@pytest.mark.parametrize(("revision", "count"), [("2025-03-26", 0), ("2025-06-18", 1)])
def test_a_field_that_a_revision_lacks_does_not_count_there(revision, count):
    question = form("Who?", name="string")
    modern = asks(who=question | {"params": question["params"] | {"mode": "form"}})
    legacy = {"content": done()["content"]}
    assert (
        len(differences([modern, done(structuredContent={})], [asks(who=question), legacy], (), revision))
        == count
    )


@pytest.mark.parametrize(("text", "count"), [("Hi Ada, key 12345.", 0), ("Hi Bob, key 12345.", 1)])
def test_a_mark_stands_for_any_text(text, count):
    assert len(differences([done("Hi Ada, key [secret:key].")], [done(text)])) == count


def test_branches_are_paired_by_what_was_sent_and_one_with_no_partner_differs():
    one, two, three = (conversation_of(done(str(n)), arguments={"n": n}) for n in range(3))
    verdicts = [each.verdict for each in compare([one, two, three], [three, one])]
    assert verdicts == ["no differences", "a branch is only in the first", "no differences"]


@pytest.mark.parametrize(("ignored", "count"), [([], 1), (["/structuredContent/at"], 0), (["/content"], 0)])
def test_a_change_in_text_and_in_structured_content_is_one_change(ignored, count):
    before, after = (done(f'{{"at": {n}}}', structuredContent={"at": n}) for n in (1, 2))
    assert len(differences([before], [after], ignored)) == count
