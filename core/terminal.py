"""The console, which prints users' text as it is."""

from collections.abc import Callable

from rich.console import Console


def new_console(quiet: bool = False) -> Console:
    console = Console(markup=False, emoji=False, highlight=False, quiet=quiet)
    if not console.is_terminal:  # A log file has no edge to wrap at.
        console.width = 160
    return console


def sayer(console: Console) -> Callable[[str], None]:
    return lambda text: console.print(text, soft_wrap=True)
