"""A results folder. Folders merge by copying, since every file's name holds its key."""

import lzma
import re
import uuid
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import from_json

from ...core.errors import InputError
from ...core.files import remove_partials, replacing
from .migrations import upgrade
from .records import FORMAT, Failure, HeldOut, Record, Search, Spelling, Stored, Use, now
from .settings import Settings, Spellings, digest, slug
from .studies import Study

PUBLISHED = Path(__file__).parents[2] / "results/published"
"""In a checkout, and in an installed wheel."""
ENDINGS = {
    "runs": "json.xz",
    "failures": "json",
    "checkpoints": "pt",
    "weights": "npz",
    "locks": "lock",
}
OUR_NAME = re.compile(r"(.*_)?[0-9a-f]{16}\.json(\.xz)?")


class Store:
    """`warn` hears of files that cannot be read. With `read_only`, nothing is moved or copied.

    The runs of the folders in `reuse` count as its own, and are copied in when they are asked for.
    """

    def __init__(
        self,
        folder: Path,
        warn: Callable[[str], object] = print,
        read_only: bool = False,
        reuse: Iterable[str | Path] = (),
    ) -> None:
        self.folder, self.warn, self.read_only = folder, warn, read_only
        self._sources = dict(_source(given, warn) for given in reuse)
        self._loaded: dict[Path, Stored] = {}
        self._unreadable: set[Path] = set()

    def path(self, kind: str, settings: Settings, key: str | None = None) -> Path:
        return self.folder / kind / f"{settings.file_stem(key)}.{ENDINGS[kind]}"

    def weights_path(self, record: Record) -> Path:
        return self.path("weights", record.settings, record.stored_key)

    def get(self, settings: Settings) -> Record | None:
        record = self._record(self.path("runs", settings))
        if record and record.key == settings.key:
            return record
        return self._uncompressed.get(settings.key) or self._reused(settings)

    def records(self, with_sources: bool = False) -> list[Record]:
        sources = self._sources.items() if with_sources else ()
        found = {r.key: _marked(r, name) for name, source in sources for r in source.records()}
        with ThreadPoolExecutor() as pool:  # Decompressing lets other threads run.
            found |= {r.key: r for r in pool.map(self._record, self._paths("runs")) if r}
        return list(found.values())

    def failures(self) -> list[Failure]:
        return [f for f in self._all("failures", Failure) if not self.get(f.settings)]

    def searches(self, with_sources: bool = False) -> list[Search]:
        stores = [self, *(self._sources.values() if with_sources else ())]
        return [search for store in stores for search in store._all("searches", Search)]

    def studies(self) -> list[Study]:
        """The newest first."""
        return sorted(self._all("studies", Study), key=lambda study: study.time, reverse=True)

    def versions(self) -> dict[tuple[str, str], str]:
        """Each method's version in the command that used it last, by protocol and name."""
        uses = [(use.time, (use.protocol, use.name), use.version) for use in self._all("uses", Use)]
        for record in self.records():
            uses += [(record.finished, *pair) for pair in record.settings.versions.items()]
        return {method: version for _, method, version in sorted(uses)}

    def note_use(self, asked: Iterable[Settings]) -> None:
        """Needed only on going back to an earlier version."""
        last = self.versions()
        for method, version in {pair for settings in asked for pair in settings.versions.items()}:
            if last.get(method, version) != version:
                use = Use(protocol=method[0], name=method[1], version=version, time=now())
                self._write(self.folder / "uses" / f"{digest([*method, version])}.json", use)

    def spellings(self) -> Spellings:
        """For each split, here or in a reused folder, all the options known to give it."""
        known: Spellings = {}
        for store in self, *self._sources.values():
            pairs = [(record.settings.split, record.settings.data) for record in store.records()]
            pairs += [(noted.split, noted.data) for noted in store._all("spellings", Spelling)]
            for split, data in pairs:
                if data not in known.setdefault(split, []):
                    known[split].append(data)
        return known

    def note_spelling(self, settings: Settings) -> None:
        """So that a command's runs can be found again without reading its data."""
        path = self.folder / "spellings" / f"{digest([settings.split, settings.data.options])}.json"
        if not self._read(path, Spelling):
            with suppress(OSError):  # A folder that cannot be written still gives its reports.
                self._write(path, Spelling(split=settings.split, data=settings.data))

    def put(self, record: Record) -> None:
        shared = self._held_out_path(record.settings)
        known = self._read(shared, HeldOut)
        if not known or (record.held_out.item_counts and not known.item_counts):
            self._write(shared, record.held_out)
        if (path := self.path("runs", record.settings)).exists() and not self._record(path):
            self._move_to_damaged(path)
        self._write(path, record)
        for kind in "checkpoints", "failures":
            self.path(kind, record.settings).unlink(missing_ok=True)

    def restore_held_out(self, settings: Settings, make: Callable[[], HeldOut]) -> None:
        """For a run that was copied here without its split's file."""
        shared = self._held_out_path(settings)
        if self.path("runs", settings).exists() and not self._read(shared, HeldOut):
            self._write(shared, make())

    def put_failure(self, failure: Failure) -> None:
        self._write(self.path("failures", failure.settings), failure)

    def put_search(self, search: Search) -> None:
        name = digest(
            [search.budget, search.seeds, search.shared, *(trial.key for trial in search.trials)]
        )
        self._write(self.folder / "searches" / f"{name}.json", search)

    def put_study(self, study: Study) -> None:
        """A command that ran only a part of a stored study leaves it whole."""
        path = self.folder / "studies" / f"{slug(study.name)}_{digest(study.name)}.json"
        stored = self._read(path, Study)
        if not (study.narrowed and stored and study.runs < stored.runs):
            self._write(path, study)

    def tidy(self, settings: Settings) -> None:
        """Remove what a killed writer left. Call it with the run's lock held."""
        remove_partials(self.folder, f"*/{settings.file_stem()}.*")

    def _reused(self, settings: Settings) -> Record | None:
        for name, source in self._sources.items():
            if record := source.get(settings):
                record = _marked(record, name)
                if not self.read_only:
                    self.put(record)
                return record
        return None

    @cached_property
    def _uncompressed(self) -> dict[str, Record]:
        """Records of format 1, whose names do not hold today's key, and any that were unpacked."""
        records = (self._record(path) for path in self._paths("runs") if path.suffix == ".json")
        return {record.key: record for record in records if record}

    def _held_out_path(self, settings: Settings) -> Path:
        return self.folder / "splits" / f"{settings.fingerprint}.json.xz"

    def _paths(self, kind: str) -> list[Path]:
        folder = self.folder / kind
        return sorted([*folder.glob("[!.]*.json"), *folder.glob("[!.]*.json.xz")])

    def _all[S: Stored](self, kind: str, model: type[S]) -> list[S]:
        return [stored for path in self._paths(kind) if (stored := self._read(path, model))]

    def _record(self, path: Path) -> Record | None:
        """The record in this file, joined to its split's."""
        record = self._read(path, Record)
        if record is None or record.held_out.users:
            return record
        shared = self._held_out_path(record.settings)
        if not (held_out := self._read(shared, HeldOut)):
            self._warn_once(
                shared,
                f"{shared} is missing, so the runs on {record.settings.dataset} cannot be shown. "
                "Copy it from the folder that they came from, or repeat their command.",
            )
            return None
        self._loaded[path] = record = record.model_copy(update={"held_out": held_out})
        return record

    def _write(self, path: Path, stored: Stored) -> None:
        text = stored.model_dump_json().encode() + b"\n"
        with replacing(path) as file:
            file.write(lzma.compress(text) if path.suffix == ".xz" else text)
        self._loaded[path] = stored

    def _read[S: Stored](self, path: Path, model: type[S]) -> S | None:
        if isinstance(known := self._loaded.get(path), model):
            return known
        try:
            raw = path.read_bytes()
            text = lzma.decompress(raw) if path.suffix == ".xz" else raw.decode("utf-8-sig")
            content = from_json(text)
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return None
        except (ValueError, lzma.LZMAError) as error:
            if OUR_NAME.fullmatch(path.name):
                moved = "" if self.read_only else f" It was moved to {self._move_to_damaged(path)}."
                self._warn_once(path, f"{path} is damaged ({error}), and counts as not run.{moved}")
            return None
        try:
            if content["format"] > FORMAT and OUR_NAME.fullmatch(path.name):
                raise InputError(f"{path} was written by a later nsbench. Upgrade to read it.")
            self._loaded[path] = stored = model.model_validate(upgrade(path.parent.name, content))
        except InputError:
            raise
        except (ValueError, LookupError, TypeError) as error:
            if OUR_NAME.fullmatch(path.name):  # It is whole, so it stays where it is.
                why = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
                self._warn_once(path, f"{path} cannot be used ({why}), and counts as not run.")
            return None
        return stored

    def _move_to_damaged(self, path: Path) -> Path:
        aside = self.folder / "damaged" / f"{path.name}.{uuid.uuid4().hex[:8]}"
        aside.parent.mkdir(exist_ok=True)
        with suppress(FileNotFoundError):  # Another command got there first.
            path.replace(aside)
        return aside

    def _warn_once(self, path: Path, message: str) -> None:
        if path not in self._unreadable:
            self._unreadable.add(path)
            self.warn(message)


def _source(given: str | Path, warn: Callable[[str], object]) -> tuple[str, Store]:
    folder = PUBLISHED if given == "published" else Path(given)
    if not (folder / "runs").is_dir():
        raise InputError(f"{folder} has no runs to reuse. Name a results folder, or `published`.")
    return folder.resolve().name, Store(folder, warn, read_only=True)


def _marked(record: Record, source: str) -> Record:
    return record.model_copy(update={"reused": record.reused or source})
