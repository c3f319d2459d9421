"""The built-in data sets: where each comes from, and how the paper splits it."""

import json
import sys
import tarfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pooch
from filelock import FileLock

from ..core.cache import cache_folder
from ..core.errors import InputError, UnavailableError
from .events import Events
from .options import DataOptions
from .readers.logs import read_frame
from .readers.sequence_files import read_sequences
from .splits import UserSplit

GITHUB = "https://raw.githubusercontent.com"
S3REC = f"{GITHUB}/RUCAIBox/CIKM2020-S3Rec/2a81540ae18615d88ef88227b0c066e5b74781e5/data"
MOCO = f"{GITHUB}/KlaineWei/MoCo4SRec/27cb274ec4cc249d6b6b4e06ce13230c1211c306/data"
RETRIES = 2
KUAIRAND_LOGS = "log_random_4_22_to_5_08_pure.csv", "log_standard_4_22_to_5_08_pure.csv"


def read_kuairand(path: Path) -> Events:
    """The clicks of the two logs of 22 April to 8 May."""
    logs = {}
    kinds = {"user_id": "str", "video_id": "str", "time_ms": "int64", "is_click": "int64"}
    with tarfile.open(path) as archive:
        for member in archive:
            name = member.name.rpartition("/")[2]
            if name in KUAIRAND_LOGS and (file := archive.extractfile(member)):
                log = pd.read_csv(file, usecols=list(kinds), dtype=kinds, keep_default_na=False)
                logs[name] = log[log["is_click"] == 1]
    if missing := [name for name in KUAIRAND_LOGS if name not in logs]:
        raise InputError(f"The archive has no {missing[0]}.")
    return read_frame(pd.concat([logs[name] for name in KUAIRAND_LOGS]), DataOptions())


def _read_sequences(path: Path) -> Events:
    return read_sequences(path, DataOptions(format="sequences"))


def _beauty_users() -> tuple[list[int], list[int]]:
    users = json.loads(Path(__file__).with_name("beauty_split.json").read_bytes())
    return users["valid"], users["test"]


@dataclass(frozen=True)
class Source:
    about: str
    url: str
    checksum: str
    train_targets: int
    """Roughly; for estimates of time before the file is fetched."""
    rule: UserSplit = UserSplit()  # noqa: RUF009 (it is frozen)
    read: Callable[[Path], Events] = _read_sequences

    @property
    def file(self) -> str:
        return self.url.rpartition("/")[2]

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
                cache.mkdir(parents=True, exist_ok=True)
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
        folder = data_dir or f"{cache}, or in a folder given as --data-dir"
        raise UnavailableError(
            f"{self.file} is not here and {cause}. Get {self.url} and put it in {folder}."
        )

    def _matches(self, path: Path) -> bool:
        algorithm, digest = self.checksum.split(":")
        return bool(pooch.file_hash(str(path), algorithm) == digest)


SYNTHETIC = "synthetic"
SOURCES = {
    "beauty": Source(
        "Amazon Beauty reviews, 2014",
        f"{S3REC}/Beauty.txt",
        "sha256:226cce9c3105299ca0db9615d7d3fb32b3175e90da43100ae352599f0f0107b8",
        123_000,
        UserSplit(held_out=_beauty_users),
    ),
    "toys": Source(
        "Amazon Toys and Games reviews, 2014",
        f"{S3REC}/Toys_and_Games.txt",
        "sha256:176c680c688d497598c4a89a03b402c0fe78d795e5db335c2e78dd5f2d778a3f",
        104_000,
    ),
    "sports": Source(
        "Amazon Sports and Outdoors reviews, 2014",
        f"{S3REC}/Sports_and_Outdoors.txt",
        "sha256:2a095e0648872beb9982408958290f5d655db5be2911c3756b5446de9f0b8de2",
        183_000,
    ),
    "health": Source(
        "Amazon Health and Personal Care reviews, 2014",
        f"{MOCO}/Health_and_Personal_Care.txt",
        "sha256:98c818ccf2e59218ccca355c7a4940975d1c2760247522c530720f967c88dc09",
        246_000,
        UserSplit(shares=(0.1, 0.1)),
    ),
    "lastfm": Source(
        "Artists tagged on Last.fm, HetRec 2011",
        f"{S3REC}/LastFM.txt",
        "sha256:9ded486adb5b0fe9dc761950afa0a9a05e93ff018992e0c52bf11afec529f802",
        41_000,
        UserSplit((0.1, 0.1), lambda: (range(873, 982), range(982, 1091)), targets="all"),
    ),
    "kuairand": Source(
        "KuaiRand-Pure video clicks; this project's own recipe, untried on the real archive",
        "https://zenodo.org/records/10439422/files/KuaiRand-Pure.tar.gz",
        "md5:0820331067a3784d9691136f772b35a7",
        150_000,
        read=read_kuairand,
    ),
}
