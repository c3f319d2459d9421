"""Files of earlier formats into today's. This happens on reading: the files stay as they are."""

from typing import Any

from .protocols import differing, frozen_values
from .records import FORMAT
from .settings import digest

Json = dict[str, Any]
FIRST_PROTOCOL = "0.1"


def upgrade(kind: str, content: Json) -> Json:
    """`kind` is the file's folder, such as `runs`."""
    while content["format"] < FORMAT:
        content = STEPS[content["format"]](kind, content)
    return content


def _from_format_1(kind: str, old: Json) -> Json:
    new = old | {"format": 2}
    if kind == "uses":
        new["protocol"] = FIRST_PROTOCOL
    elif kind == "searches":
        new["trials"] = [_settings_from_format_1(trial) for trial in old["trials"]]
    else:
        new["settings"] = _settings_from_format_1(old["settings"])
    if kind == "runs":
        if old["key"] != digest(old["settings"]):
            raise ValueError("its key does not match its settings")
        since_best = len(old["curves"]["loss"]) - old["best_epoch"]
        new["reached_cap"] = since_best < old["settings"]["train"]["patience"]
        new["stored_key"] = old["key"]
        new["held_out"] = {"users": old["users"]}
    return new


def _settings_from_format_1(old: Json) -> Json:
    new = old | {"protocol": FIRST_PROTOCOL}
    for group in "train", "data":
        changed = differing(old[group], frozen_values(FIRST_PROTOCOL, group))
        new[group] = {"options": old[group], "changed": changed}
    return new


STEPS = {1: _from_format_1}
