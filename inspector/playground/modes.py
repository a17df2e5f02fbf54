"""The ways in which the playground can run. Quick to import, for `--help`."""

from typing import Literal, get_args

Mode = Literal["dual", "stateless", "stateful", "broken"]
MODES: tuple[Mode, ...] = get_args(Mode)
