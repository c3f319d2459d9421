"""Finding a built-in data set's file on disk, or fetching it."""

import sys
from dataclasses import dataclass
from pathlib import Path

import pooch
from filelock import FileLock

from ..core.cache import cache_folder
from ..core.errors import InputError, UnavailableError

RETRIES = 2


@dataclass(frozen=True)
class Download:
    url: str
    checksum: str
    folder: str = ""
    """Where it is kept, if its own name is too common."""

    @property
    def file(self) -> str:
        name = self.url.rpartition("/")[2]
        return f"{self.folder}/{name}" if self.folder else name

    def fetch(self, data_dir: Path | None, offline: bool) -> Path:
        """The file from `data_dir`, else from the cache, else from the network."""
        if data_dir and (given := data_dir / self.file).is_file():
            if not self._matches(given):
                raise InputError(
                    f"{given} has the wrong hash: it is not the file at {self.url} "
                    f"({self.checksum}). Replace it, or give its path to use it as your own data."
                )
            return given
        cache = cache_folder()
        if (cache / self.file).is_file() and self._matches(cache / self.file):
            return cache / self.file
        cause = "downloads are off"
        if not offline:
            try:
                (cache / self.folder).mkdir(parents=True, exist_ok=True)
                download = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=30)
                files = pooch.Pooch(
                    path=cache,
                    base_url="",
                    registry={self.file: self.checksum},
                    urls={self.file: self.url},
                    retry_if_failed=RETRIES,
                )
                with FileLock(cache / f"{self.file}.lock"):
                    files.fetch(self.file, downloader=download)
                return cache / self.file
            except (OSError, ValueError) as error:
                cause = f"the download failed: {error}"
        folder = f"{(data_dir or cache) / self.folder}"
        if not data_dir:
            folder += f", or in {Path('DIR', self.folder)} with --data-dir DIR"
        raise UnavailableError(
            f"{self.file} is not here and {cause}. Get {self.url} and put it in {folder}."
        )

    def _matches(self, path: Path) -> bool:
        algorithm, digest = self.checksum.split(":")
        return bool(pooch.file_hash(str(path), algorithm) == digest)
