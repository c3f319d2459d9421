"""A reports folder, in which nsbench replaces only files that it made and nobody has edited."""

import contextlib
import hashlib
import re
from collections.abc import Mapping
from pathlib import Path

from ...core.errors import InputError
from ...core.files import remove_partials, replacing

MANIFEST = ".generated"
"""A line a file: its name and, after a tab, the hashes of what nsbench wrote there."""
ABSENT = "absent"
Files = dict[str, str | bytes]


def replace_files(folder: Path, files: Mapping[str, str | bytes]) -> list[str]:
    """Write the files, and remove those of an earlier report. Call it with the folder locked.

    An edited file stays, with its new form beside it. Returns a message for each.
    """
    remove_partials(folder)
    earlier, messages = _read_manifest(folder), []
    edited = {name for name, hashes in earlier.items() if _hash_of(folder / name) not in hashes}
    contents = {}
    for name, content in files.items():
        wanted = name
        while name in edited:
            name = re.sub(r"(?=\.\w+$)", ".new", name)
        if name != wanted:
            messages.append(f"{folder / wanted} was edited, so it stays. Today's is {name}.")
        if name not in earlier and (folder / name).exists():
            raise InputError(
                f"The runs are stored, but no report is written: it would replace {folder / name}, "
                "which nsbench did not make. Move that, or name another folder with --reports."
            )
        contents[name] = content.encode() if isinstance(content, str) else content

    hashes = {name: {_hash(content)} for name, content in contents.items()}
    either = {name: earlier.get(name, set()) | hashes.get(name, set()) for name in earlier | hashes}
    _write_manifest(folder, either)  # first, in case this is interrupted
    for name, content in contents.items():
        with replacing(folder / name) as file:
            file.write(content)
    for path in (folder / name for name in earlier.keys() - contents.keys() - edited):
        if path.resolve().is_relative_to(folder.resolve()):
            path.unlink(missing_ok=True)
            with contextlib.suppress(OSError):
                path.parent.rmdir()
    _write_manifest(folder, hashes | {name: earlier[name] for name in edited})
    return messages


def _hash(content: bytes) -> str:
    """The same after git has changed a text's line endings."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:12]


def _hash_of(path: Path) -> str:
    return _hash(path.read_bytes()) if path.is_file() else ABSENT


def _read_manifest(folder: Path) -> dict[str, set[str]]:
    """For each file, the hashes with which it may be replaced."""
    manifest, found = folder / MANIFEST, {}
    for line in manifest.read_text(encoding="utf-8").splitlines() if manifest.exists() else []:
        name, tab, hashes = line.partition("\t")
        path = folder / name
        # nsbench 0.1 noted no hashes. It wrote the manifest last, so a later file was edited.
        if not tab and path.is_file() and path.stat().st_mtime <= manifest.stat().st_mtime:
            hashes = _hash_of(path)
        found[name] = {ABSENT, *hashes.split()}
    return found


def _write_manifest(folder: Path, hashes: Mapping[str, set[str]]) -> None:
    lines = [f"{name}\t{' '.join(sorted(hashes[name] - {ABSENT}))}\n" for name in sorted(hashes)]
    with replacing(folder / MANIFEST) as file:
        file.write("".join(lines).encode())
