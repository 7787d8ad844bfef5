"""Commands that do next to nothing, against importing pandas."""

import sys
from collections.abc import Iterator

from measuring import REPEATS, Cost, command_cost
from rows import Row, Setting
from tests.helpers.environment import EQUIPROG


def against_pandas(interface: str, given: str, ours: Cost) -> Row:
    pandas = command_cost(sys.executable, "-c", "import pandas", repeats=REPEATS)
    return Row(interface, given, ours, "`import pandas`", pandas.seconds, goal=0.5)


def help_rows(setting: Setting) -> Iterator[Row]:
    yield against_pandas("`--help`", "", command_cost(EQUIPROG, "--help", repeats=REPEATS))


SUPPLIERS = {"help": help_rows}
