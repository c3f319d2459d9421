"""Opening a file, which may be compressed."""

import io
import lzma
import zipfile
from pathlib import Path
from typing import IO, TextIO

import pyarrow as pa

from ...core.errors import InputError

CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
COMPRESSED = (*CODECS, ".xz", ".zip")


def plain_name(path: Path) -> Path:
    """The file's name in lower case, without its compression."""
    if path.suffix.lower() == ".zip":
        return Path(_only_member(path).name.lower())
    return Path((path.stem if path.suffix.lower() in COMPRESSED else path.name).lower())


def open_bytes(path: Path) -> IO[bytes]:
    ending = path.suffix.lower()
    if ending == ".zip":
        return _only_member(path).open("rb")
    if ending == ".xz":
        return lzma.open(path)
    return pa.input_stream(path, CODECS.get(ending))


def open_text(path: Path, encoding: str) -> TextIO:
    return io.TextIOWrapper(open_bytes(path), encoding)


def arrow_copy(data: bytes) -> pa.Buffer:
    """Arrow's threads abort the process if they let go of Python's memory while Python exits."""
    copy = pa.allocate_buffer(len(data))
    pa.FixedSizeBufferWriter(copy).write(data)
    return copy


def _only_member(path: Path) -> zipfile.Path:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/")]
    names = [name for name in names if not name.startswith("__MACOSX/")]
    if len(names) != 1:
        raise InputError(f"It holds {len(names)} files. Unpack it, and give the one with events.")
    return zipfile.Path(path, names[0])


def quote(text: object) -> str:
    """The start of a line or a cell, for a message."""
    text = str(text).strip()
    return repr(text if len(text) <= 80 else f"{text[:77]}...")
