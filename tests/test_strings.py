import pytest

from inspector.strings import decode_base64, shared_length


@pytest.mark.parametrize(("left", "right", "length"), [("abc", "abd", 2), ("ab", "abc", 2), ("", "a", 0)])
def test_shared_length(left, right, length):
    assert shared_length(left, right) == shared_length(right, left) == length


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("encoded", ["+/8=", "+/8", "-_8=", "-_8"])
def test_base64_is_read_in_either_alphabet_without_a_warning(encoded):
    assert decode_base64(encoded) == b"\xfb\xff"
