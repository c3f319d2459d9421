"""A plug-in's file into its classes."""

import sys
import traceback
from pathlib import Path
from types import ModuleType

from ...backbones import Backbone
from ...core.errors import InputError
from ...samplers import Sampler
from ..storage.settings import digest
from .versions import finish_imports, is_users

_helpers: set[str] = set()
"""The user's modules that the last plug-in file imported."""


def load_file(path: Path, package: str = "") -> ModuleType:
    """Run the file, and the helper files that it imports, as they are on disk now."""
    while _helpers:
        sys.modules.pop(_helpers.pop(), None)
    module = ModuleType(f"nsbench_plugin_{digest(str(path.resolve()))}")
    module.__file__, module.__package__ = str(path.resolve()), package
    sys.modules[module.__name__] = module
    known, wrote_bytecode = set(sys.modules), sys.dont_write_bytecode
    sys.path.append(folder := str(path.resolve().parent))
    sys.dont_write_bytecode = True  # Cached bytecode hides an edit made within the same second.
    try:
        exec(compile(path.read_bytes(), module.__file__, "exec"), vars(module))
        finished: set[str] = set()  # Lazy imports need the folder too, and may bring more.
        while names := {module.__name__, *filter(is_users, sys.modules.keys() - known)} - finished:
            for name in names:
                finish_imports(sys.modules[name], dir(sys.modules[name]))
            finished |= names
    except (Exception, SystemExit) as error:
        where = ""
        for frame, line in traceback.walk_tb(error.__traceback__):
            if frame.f_code.co_filename == module.__file__:
                where = f" at line {line}, in {frame.f_code.co_name}"
        raise InputError(
            f"The plug-in {path} cannot be loaded{where}: {type(error).__name__}: {error}"
        ) from None
    finally:
        sys.path.remove(folder)
        sys.dont_write_bytecode = wrote_bytecode
        _helpers.update(filter(is_users, sys.modules.keys() - known))
    return module


def classes_of(module: ModuleType) -> list[type]:
    """The samplers and backbones that it defines, less nameless bases of the others."""
    kinds = [
        value
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, Sampler | Backbone)
        if value.__module__ == module.__name__
    ]
    bases = {base for kind in kinds for base in kind.__mro__[1:]}
    return [kind for kind in kinds if "name" in vars(kind) or kind not in bases]
