"""Files of earlier formats into today's. This happens on reading: the files stay as they are."""

from typing import Any

from .protocols import differing, frozen_values
from .records import FORMAT
from .settings import digest

Json = dict[str, Any]
FIRST_PROTOCOL = "0.1"
ORDERED_FILES = ("beauty", "toys", "sports", "health", "lastfm")
"""They have no times, and carry the order of their sources' ties."""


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
        sampler = old["trials"][0]["sampler"]["name"]
        new["space"] = {f"{sampler}.{name}": values for name, values in old["space"].items()}
    else:
        new["settings"] = _settings_from_format_1(old["settings"])
    if kind == "runs":
        if old["key"] != digest(old["settings"]):
            raise ValueError("its key does not match its settings")
        since_best = len(old["curves"]["loss"]) - old["best_epoch"]
        new["reached_cap"] = since_best < old["settings"]["train"]["patience"]
        tied = old["settings"]["dataset"] in ORDERED_FILES or old["data"]["tied_share"]
        in_order = bool(tied) and old["settings"]["data"]["ties"] == "keep"
        new["data"] = old["data"] | {"ties_in_file_order": in_order}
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
