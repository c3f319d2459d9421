"""A results folder. Folders merge by copying, since every file's name holds its key."""

import json
import uuid
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from filelock import BaseFileLock, FileLock
from pydantic import ValidationError

from ...core.errors import InputError
from ...core.files import replacing
from .records import FORMAT, Failure, Record, Search, Settings, Stored, Use, digest, now

S = TypeVar("S", bound=Stored)


class Store:
    """`warn` hears of damaged files, which move to `damaged/` unless `read_only`."""

    def __init__(
        self, folder: Path, warn: Callable[[str], object] = print, read_only: bool = False
    ) -> None:
        self.folder, self.warn, self.read_only = folder, warn, read_only
        self._loaded: dict[Path, Stored] = {}
        self._damaged: set[Path] = set()

    def path(self, kind: str, settings: Settings) -> Path:
        ending = {"checkpoints": "pt", "weights": "npz", "locks": "lock"}.get(kind, "json")
        return self.folder / kind / f"{settings.stem}.{ending}"

    def get(self, settings: Settings) -> Record | None:
        return self._read(self.path("runs", settings), Record, settings.key)

    def records(self) -> list[Record]:
        return list({record.key: record for record in self._all("runs", Record)}.values())

    def failures(self) -> list[Failure]:
        return [f for f in self._all("failures", Failure) if not self.get(f.settings)]

    def searches(self) -> list[Search]:
        return self._all("searches", Search)

    def versions(self) -> dict[str, str]:
        """Each method's version in the command that used it last."""
        uses = [(use.time, use.name, use.version) for use in self._all("uses", Use)]
        uses += [
            (r.finished, *pair) for r in self.records() for pair in r.settings.versions.items()
        ]
        return {name: version for _, name, version in sorted(uses)}

    def note_use(self, asked: Iterable[Settings]) -> None:
        """Needed only on going back to an earlier version."""
        last = self.versions()
        for name, version in {pair for settings in asked for pair in settings.versions.items()}:
            if last.get(name, version) != version:
                use = Use(name=name, version=version, time=now())
                self._write(self.folder / "uses" / f"{digest([name, version])}.json", use)

    def put(self, record: Record) -> None:
        self._write(self.path("runs", record.settings), record)
        for kind in "checkpoints", "failures":
            self.path(kind, record.settings).unlink(missing_ok=True)

    def put_failure(self, failure: Failure) -> None:
        self._write(self.path("failures", failure.settings), failure)

    def put_search(self, search: Search) -> None:
        name = digest([search.budget, search.seeds, *(trial.key for trial in search.trials)])
        self._write(self.folder / "searches" / f"{name}.json", search)

    def lock(self, settings: Settings) -> BaseFileLock:
        """Held while a run trains. The system frees it if its holder dies."""
        (path := self.path("locks", settings)).parent.mkdir(parents=True, exist_ok=True)
        return FileLock(path, blocking=False)

    def tidy(self, settings: Settings) -> None:
        """Remove what a killed writer left. Call it with the run's lock held."""
        for partial in self.folder.glob(f"*/{settings.stem}.*.partial"):
            partial.unlink(missing_ok=True)

    def _write(self, path: Path, stored: Stored) -> None:
        with replacing(path) as file:
            file.write(stored.model_dump_json().encode() + b"\n")
        self._loaded[path] = stored

    def _all(self, kind: str, model: type[S]) -> list[S]:
        paths = sorted((self.folder / kind).glob("[!.]*.json"))
        return [stored for path in paths if (stored := self._read(path, model))]

    def _read(self, path: Path, model: type[S], key: str | None = None) -> S | None:
        if isinstance(known := self._loaded.get(path), model):
            return known
        try:
            text = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
        except (FileNotFoundError, NotADirectoryError):
            return None
        try:
            stored = model.model_validate_json(text)
        except ValidationError as error:
            _refuse_newer(path, text)
            self._set_aside(path, error.errors()[0]["msg"])
            return None
        if key and getattr(stored, "key", key) != key:
            self._set_aside(path, "it holds another run")
            return None
        self._loaded[path] = stored
        return stored

    def _set_aside(self, path: Path, why: str) -> None:
        message = f"{path} is damaged ({why})"
        if not self.read_only:
            aside = self.folder / "damaged" / f"{path.name}.{uuid.uuid4().hex[:8]}"
            aside.parent.mkdir(exist_ok=True)
            try:
                path.replace(aside)
            except FileNotFoundError:  # Another command got there first.
                return
            self.warn(f"{message}. It was moved to {aside}, and counts as not run.")
        elif path not in self._damaged:
            self._damaged.add(path)
            self.warn(f"{message}, and counts as not run.")


def _refuse_newer(path: Path, text: bytes) -> None:
    try:
        newer = json.loads(text)["format"] > FORMAT
    except (ValueError, LookupError, TypeError):
        return
    if newer:
        raise InputError(f"{path} was written by a later nsbench. Upgrade to read it.")
