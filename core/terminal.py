"""The console, which prints users' text as it is."""

import io
import sys

from rich.console import Console


class Terminal(Console):
    def __init__(self, quiet: bool = False) -> None:
        super().__init__(markup=False, emoji=False, highlight=False, quiet=quiet)
        if not self.is_terminal:  # A log file has no edge to wrap at.
            self.width = 160
        if not quiet and isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # A code page lacks most signs.

    def say(self, text: str) -> None:
        """Print a message on one line, however long."""
        self.print(text, soft_wrap=True)
