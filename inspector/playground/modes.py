"""The ways in which the playground can treat connections. Quick to import, for `--help`."""

from typing import Literal, get_args

Mode = Literal["dual", "stateless", "stateful"]
MODES: tuple[Mode, ...] = get_args(Mode)
