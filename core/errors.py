"""The errors that a user can mend, shown without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A name, option, file or plug-in cannot be used; the message says why."""


class UnavailableError(InputError):
    """A built-in data set is not on disk and cannot be downloaded."""


class ComponentError(Exception):
    """A sampler or backbone went wrong in training; the message names it."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not in `known`, with the nearest match."""
    names = sorted(known)
    nearest = get_close_matches(name.lower(), names, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Available: {', '.join(names) or 'none'}.")
