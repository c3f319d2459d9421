"""A run's state between epochs, on disk."""

import time
import zipfile
from pathlib import Path
from typing import Any

import torch

from ...core.files import replacing


class Checkpoint:
    """Saves at most once every `interval` seconds. Without a path it keeps nothing."""

    def __init__(self, path: Path | None, interval: float, environment: dict[str, Any]) -> None:
        self.path, self.interval, self.environment = path, interval, environment
        self.saved_at = time.monotonic()

    @property
    def due(self) -> bool:
        return self.path is not None and time.monotonic() - self.saved_at >= self.interval

    def save(self, state: dict[str, Any] | None) -> None:
        if self.path and state:
            with replacing(self.path) as file:
                try:
                    torch.save({"environment": self.environment, "state": state}, file)
                except RuntimeError as error:  # torch buries the system's reason
                    raise error.__context__ or error from None
        self.saved_at = time.monotonic()

    def load(self, device: torch.device) -> dict[str, Any] | None:
        """None if it is absent, damaged, or from a set-up that would compute other numbers."""
        if self.path is None:
            return None
        try:
            with zipfile.ZipFile(self.path) as archive:
                if archive.testzip():  # torch writes checksums, but does not read them.
                    return None
            stored = torch.load(self.path, map_location=device, weights_only=True)
        except Exception:  # Damage to an archive can raise nearly anything.
            return None
        return stored["state"] if stored["environment"] == self.environment else None
