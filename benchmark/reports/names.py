"""What rows, backbones and data sets are called, and in which order they stand."""

from collections.abc import Iterable

from ..storage.settings import OWN_LOSS, Method, Setup
from .paper.facts import TITLES

ORDER = {name: place for place, name in enumerate(TITLES)}


def title(name: str) -> str:
    return TITLES.get(name, name)


def loss_title(name: str) -> str:
    return "own loss" if name == OWN_LOSS else name.upper()


def in_order(names: Iterable[str]) -> list[str]:
    """Built-in names first. A variant, such as `dns+ (m=5)`, follows what it varies."""
    return sorted(set(names), key=lambda n: (ORDER.get(n.partition(" (")[0], len(ORDER)), n))


def _changes(method: Method | None, without: str) -> str:
    if method is None:
        return ""
    changed = [name for name in method.changed if f"{method.name}.{name}" != without]
    return method.model_copy(update={"changed": changed}).changes


def _suffix(*differences: str) -> str:
    return f" ({', '.join(filter(None, differences))})" if any(differences) else ""


def row_name(setup: Setup, without: str = "") -> str:
    """Its sampler, with the options that differ from the protocol, except the key `without`."""
    peer = _changes(setup.peer, without)
    return setup.sampler.name + _suffix(_changes(setup.sampler, without), peer and f"peer {peer}")


def backbone_name(setup: Setup, without: str = "") -> str:
    return setup.backbone.name + _suffix(_changes(setup.backbone, without))


def titled(name: str, method: Method) -> str:
    """A row's or backbone's name, with the method's title in place of the method's name."""
    return (method.title or title(method.name)) + name.removeprefix(method.name)
