import re

import pytest

from inspector.errors import InputError, Setting
from inspector.flags import with_flags

FLAG = re.compile(r"--|mrtr| -\w\b")


@pytest.mark.parametrize("setting", Setting)
def test_only_a_front_end_names_a_flag(setting):
    error = InputError("Try ", setting, ".")
    assert str(error) == f"Try {setting.value}."
    assert not FLAG.search(str(error))
    assert FLAG.search(with_flags(error))
