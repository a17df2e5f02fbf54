import pytest

from inspector.files.documents import prose, span


def test_a_plain_sentence_is_no_code():
    sentence = "Look first, and fail (with -32021): it's safe."
    assert prose(sentence) == sentence


@pytest.mark.parametrize(
    "text",
    ["See www.a.example", "See http://a", "Ask @ada", "A [b](c)", "A <b>", "A *b*", "A\n# b", "1. A", ""],
)
def test_what_markdown_could_take_for_markup_is_code(text):
    assert prose(text) == span(text)
