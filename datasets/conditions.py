"""The language of `data.filter`: conditions on a row's cells, joined by `and`."""

import math
import operator
import re
from dataclasses import dataclass

COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
VALUE = r"""'[^']*'|"[^"]*"|[^\s,()'"=<>!&|]+"""
CONDITION = re.compile(
    rf"\s*(?P<column>[^=<>!]+?)(?:\s*(?P<sign>[=!<>]=|[=<>])\s*(?P<value>{VALUE})"
    rf"|\s+in\s*\((?P<values>\s*(?:{VALUE})(?:\s*,\s*(?:{VALUE}))*)\s*\))(?:\s+and\s+(?=\S)|\s*$)"
)


@dataclass(frozen=True)
class Condition:
    column: str
    sign: str
    values: tuple[int | float | str, ...]
    """One, except after `in`."""

    def __str__(self) -> str:
        values = ", ".join(map(repr, self.values))
        return f"{self.column} {self.sign} {f'({values})' if self.sign == 'in' else values}"


def parse_filter(text: str | None) -> list[Condition]:
    conditions = []
    while text:
        if not (match := CONDITION.match(text)):
            raise ValueError("write conditions such as: rating >= 4 and event in (view, cart)")
        sign = {None: "in", "=": "=="}.get(match["sign"], match["sign"])
        values = tuple(map(_value, re.findall(VALUE, match["value"] or match["values"])))
        if sign in COMPARISONS and isinstance(values[0], str):
            raise ValueError(f"{sign} needs a number")
        conditions.append(Condition(match["column"], sign, values))
        text = text[match.end() :]
    return conditions


def _value(text: str) -> int | float | str:
    if text.lower() in ("true", "false"):
        return int(text.lower() == "true")
    if not re.fullmatch(NUMBER, text):
        return text[1:-1] if text[0] in "'\"" else text
    if text.lstrip("+-").isdecimal():
        return int(text)
    if math.isinf(float(text)):
        raise ValueError(f"{text} is too large a number")
    return int(float(text)) if float(text).is_integer() else float(text)
