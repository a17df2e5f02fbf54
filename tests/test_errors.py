import pytest

from inspector.errors import InputError, Setting
from inspector.flags import with_flags


@pytest.mark.parametrize("setting", Setting)
def test_only_a_front_end_names_a_flag(setting):
    error = InputError("Try ", setting, ".")
    assert str(error) == f"Try {setting.value}."
    assert not any(word in str(error) for word in ("--", "mrtr"))
    assert any(word in with_flags(error) for word in ("--", "mrtr"))
