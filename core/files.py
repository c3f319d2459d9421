"""Writing a file so that a crash leaves either the old one or the new."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove_partials(folder: Path, pattern: str = "**/*") -> None:
    """Remove what a killed writer left of the files that match. No writer may be at work."""
    for partial in folder.glob(f"{pattern}.{'[0-9a-f]' * 8}.partial"):
        partial.unlink(missing_ok=True)
