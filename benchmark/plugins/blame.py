"""Errors that name the sampler or backbone at fault, and the line of a plug-in."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...core.errors import ComponentError, InputError


@contextmanager
def blame(component: type, as_error: type[Exception] = ComponentError) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        raise as_error(f"{component.__name__}: {kind}{error}{_place(component, error)}") from error


def _place(component: type, error: BaseException) -> str:
    """Code sent to a worker loses its file's name, but its globals keep it."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        module = frame.f_globals.get("__name__")
        if module == component.__module__ and not module.startswith("nsbench."):
            file = Path(frame.f_globals.get("__file__", module)).name
            return f" [{file}, line {line}, in {frame.f_code.co_name}]"
    return ""
