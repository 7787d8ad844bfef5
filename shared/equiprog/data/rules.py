"""The conditions of a rule, such as `age>=80`, and how a written rule is split into them."""

import operator
import re
from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple, cast

import numpy as np

from equiprog.arrays import Float32Array, Mask

MISSING = "(missing)"

Operator = Literal["=", "<", "<=", ">", ">="]
COMPARISONS = {"=": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
OPERATOR = r"\s*(<=|>=|=|<|>)\s*"


class Condition(NamedTuple):
    name: str
    operator: Operator
    value: str  # a label, a number, or MISSING
    source: Literal["attribute", "category", "number"]

    @property
    def text(self) -> str:
        return f"{self.name}{self.operator}{self.value}"

    def holds_for(self, numbers: Float32Array) -> Mask:
        """A missing number meets no comparison. The limit is a float32 like the numbers, or 0.7 would be under 0.7."""
        if self.value == MISSING:
            return np.isnan(numbers)
        return np.asarray(COMPARISONS[self.operator](numbers, np.float32(self.value)))


def written_number(number: float) -> str:
    """With the fewest digits that give the same float32."""
    return np.format_float_positional(np.float32(number) + np.float32(0), trim="-")


def split_rule(text: str, names: Collection[str]) -> Iterator[tuple[str, Operator | None, str]]:
    """Each condition's name, operator and value. A part that is no condition has no operator.

    The known `names` may hold any sign, and an ampersand may be part of a label, as in "race=Asian & Pacific".
    """
    known = "|".join(map(re.escape, sorted((name for name in names if name in text), key=len, reverse=True)))
    name = rf"\s*({known or '(?!)'}|[^&=<>]+?){OPERATOR}"
    condition = re.compile(rf"{name}(.*?)\s*(?:&(?={name})|$)", re.DOTALL)
    position = 0
    while match := condition.match(text, position):
        yield match[1], cast(Operator, match[2]), match[3]
        position = match.end()
    if position < len(text) or not text:
        yield text[position:], None, ""
