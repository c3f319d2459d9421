"""Protocols: named, frozen values for every option of training, data and the built-in methods.

A run is described by its protocol and its differences from it, so today's defaults have no say in
its key or its place in a table. Each JSON file here maps a condition (`always`, or one such as
`dataset=kuairand`) to groups of options. A value in a released file never changes. An option that
is added later goes into each file with the value that the earlier runs had in effect.
"""

import json
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

CURRENT = "0.2"
"""The protocol of new runs. A change that alters every run's result takes a new one."""
FOLDER = Path(__file__).parent


@cache
def table(protocol: str) -> dict[str, dict[str, dict[str, Any]]]:
    return dict(json.loads((FOLDER / f"{protocol}.json").read_bytes()))


def frozen_values(protocol: str, group: str, conditions: Iterable[str] = ()) -> dict[str, Any]:
    """The protocol's options for `train`, `data` or a built-in method."""
    values: dict[str, Any] = {}
    for condition in "always", *conditions:
        values |= table(protocol).get(condition, {}).get(group, {})
    return values


def differing(values: Mapping[str, Any], base: Mapping[str, Any]) -> list[str]:
    return [name for name, value in values.items() if value != base[name]]
