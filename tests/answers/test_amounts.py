"""Amounts are read however they are written, and ids and times are no amounts."""

from decimal import Decimal

import pytest

from inspector.answers.varying.wording import amounts_by_unit, amounts_in, with_cents


def numbers(text):
    return set(map(Decimal, text.split()))


@pytest.mark.parametrize(
    ("text", "readings"),
    [
        ("Pay 25?", ["25"]),
        ("It is $12.50.", ["12.5"]),
        ("12,50 €", ["12.5"]),
        ("1.250 Euro", ["1250 1.25"]),
        ("1,234.56 or 1.234,56", ["1234.56", "1234.56"]),
        ("CHF 1'234.50, or 1\u202f234,50 €", ["1234.5", "1234.5"]),
        ("3 files, 4 folders", ["3", "4"]),
        ('{"cents":1250,"count":2}', ["1250", "2"]),
        ("A balance of -40", ["40"]),
    ],
)
def test_each_number_has_all_that_it_may_mean(text, readings):
    assert amounts_in(text) == list(map(numbers, readings))


@pytest.mark.parametrize(
    "text", ["B-7007", "ord_41", "#12", "a1b2", "2031-05-06", "at 09:30", "5/6/2031", "v1.2", "9" * 16, ""]
)
def test_ids_dates_and_times_are_no_amounts(text):
    assert (amounts_in(text), amounts_by_unit(text)) == ([], {})


def test_an_amount_may_be_in_cents_on_either_side():
    assert with_cents(frozenset(numbers("12.5"))) == numbers("12.5 1250 0.125")


def test_amounts_are_grouped_by_their_sign_their_code_or_the_next_word():
    assert amounts_by_unit("Take $5 and $ 7.50, EUR 3, 12,50 €, 20% and 4 Files, or else 9.") == {
        "$": numbers("5 7.5"),
        "eur": numbers("3"),
        "€": numbers("12.5"),
        "%": numbers("20"),
        "files": numbers("4"),
    }
