"""Grids: which runs to make, as TOML. The built-in ones are the files of this folder."""

import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ....core.errors import InputError, unknown
from ....core.options import checked
from ....datasets.loading import BUILT_IN as DATASETS
from .model import Block, GridFile, TableSpec

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}
IsFile = Callable[[str], bool]
"""Whether the option with this key names a file."""


@dataclass(frozen=True)
class Grid:
    """A file with those that it includes, and with its paths made whole."""

    name: str = "command"
    description: str = ""
    base: Block = field(default_factory=Block)
    """What the file says outside its blocks."""
    blocks: list[Block] = field(default_factory=lambda: [Block()])
    tables: list[TableSpec] = field(default_factory=list)
    plugins: list[Path] = field(default_factory=list)
    reuse: list[str | Path] = field(default_factory=list)


def read(path: Path, is_file: IsFile = lambda key: False) -> GridFile:
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return checked(GridFile, "grid", _with_paths(content, path.parent, is_file), depth=3)
    except (OSError, ValueError) as error:
        raise InputError(f"The grid {path} cannot be used: {error}") from None


def load(
    grid: str | Path, is_file: IsFile = lambda key: False, parents: tuple[Path, ...] = ()
) -> Grid:
    """Paths in a file are relative to it."""
    folder = parents[-1].parent if parents else Path()
    path = BUILT_IN.get(str(grid), folder / grid).resolve()
    if not path.exists() and not path.suffix:
        raise unknown("grid", str(grid), BUILT_IN)
    if path in parents:
        raise InputError(f"The grid {path} includes itself.")
    if not (file := read(path, is_file)).model_fields_set:
        raise InputError(f"The grid {path} is empty.")
    included = [load(name, is_file, (*parents, path)) for name in file.include]
    options = Block(
        **file.model_dump(include={"set", "sweep", "tune", "search"}, exclude_unset=True)
    )
    blocks = [block.under(options) for other in included for block in other.blocks]
    axes = file.given().keys() - {"tune"}
    only_rows = file.table and all(table.rows for table in file.table) and not file.sweep
    runs_itself = "samplers" in axes or (not only_rows and (axes or not included))
    blocks += [file.under(block) for block in file.block or ([Block()] if runs_itself else [])]
    plugins = [plugin for other in included for plugin in other.plugins]
    return Grid(
        name=path.stem,
        description=file.description,
        base=file.under(Block()),
        blocks=blocks,
        tables=file.table,
        plugins=[*plugins, *(path.parent / name for name in file.plugins)],
        reuse=[name if name == "published" else path.parent / name for name in file.reuse],
    )


def _with_paths(value: Any, folder: Path, is_file: IsFile, key: str = "") -> Any:
    """TOML's content, with data files and side files as full paths. `key` is the way to it."""
    if isinstance(value, dict):
        if "sampler" in value and isinstance(value.get("set"), dict):  # a table's row
            own = _with_paths(value["set"], folder, is_file, str(value["sampler"]))
            return value | {"set": own}
        start = "" if key in ("", "set", "sweep", "search", "block", "table") else f"{key}."
        return {k: _with_paths(inner, folder, is_file, start + k) for k, inner in value.items()}
    if isinstance(value, list):
        return [_with_paths(inner, folder, is_file, key) for inner in value]
    if isinstance(value, str):
        is_data = key == "datasets" and value not in DATASETS and (folder / value).exists()
        if is_data or is_file(key):
            return str(folder / Path(value).expanduser())
    return value
