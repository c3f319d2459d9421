"""A plug-in's version: a hash of all that a worker can see of it.

A worker sees the user's code in two ways. It is sent the class with the values that the class can
reach, where a module counts whole. And it can import files: those of an installed plug-in, and any
that a function imports. The version covers both, so it needs no source text for a notebook's class.
"""

import ast
import dis
import hashlib
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from functools import cached_property
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy
import torch

from ... import backbones, samplers
from ...core.component import Component
from ..storage.settings import digest

BUILT_IN = (*samplers.BUILT_IN, *backbones.BUILT_IN)
OWN_MODULES = {
    *(base.__module__ for kind in BUILT_IN for base in kind.__mro__),
    *(
        f"{samplers.__name__}.{name}"
        for name in ("__init__", "contract", "losses", "own_loop", "step", "weights")
    ),
    *(f"{backbones.__name__}.{name}" for name in ("__init__", "checks", "contract")),
}
LIBRARIES = [
    *(sysconfig.get_path(part) for part in ("stdlib", "platstdlib")),
    *(*site.getsitepackages(), site.getusersitepackages()),
    *(*torch.__path__, *numpy.__path__),  # They may have been built from source.
]
WITHOUT_EFFECT = {
    *("__doc__", "__module__", "__dict__", "__weakref__", "__firstlineno__", "__slotnames__"),
    *("__annotate_func__", "__annotations_cache__", "_abc_impl", "_option_types"),
    *("__builtins__", "__cached__", "__file__", "__loader__", "__path__", "__spec__"),
    "__warningregistry__",
}
ONLY_FOR_PLANNING = {"space", "title"}
"""Attributes of a sampler or backbone that a run does not read."""
IMPORTS_BY_NAME = {"import_module", "__import__", "spec_from_file_location", "run_path", "exec"}


def is_dropped_in(module: str) -> bool:
    """A user's file among nsbench's samplers or backbones."""
    inside = module.startswith((f"{samplers.__name__}.", f"{backbones.__name__}."))
    return inside and module not in OWN_MODULES


def is_users(module: str | None) -> bool:
    """Neither a library's nor nsbench's."""
    if module is None or module.partition(".")[0] == "nsbench":
        return module is not None and is_dropped_in(module)
    if module == "__main__" or module not in sys.modules:
        return True
    places = [getattr(sys.modules[module], "__file__", None)]
    if places == [None]:  # a folder without __init__.py, or built into Python
        places = list(getattr(sys.modules[module], "__path__", []))
    return any(place and not _in_library(Path(place)) for place in places)


def _in_library(path: Path) -> bool:
    """A cluster's modules put the packages of other environments on the path."""
    return "site-packages" in path.parts or any(map(path.is_relative_to, LIBRARIES))


def finish_imports(module: ModuleType | None, names: Iterable[str]) -> None:
    """Until its first use, a `lazy import` leaves a stand-in that cannot be hashed or sent."""
    for name in list(names):
        getattr(module, name, None)


def plugin_version(kind: type[Component]) -> str:
    """Also has the user's modules that it reaches sent to workers as they are in memory."""
    description = _Description()
    if not is_users(kind.__module__):  # It is installed.
        package = sys.modules[kind.__module__.partition(".")[0]]
        for place in getattr(package, "__path__", [package.__file__]):
            description.add_files(Path(str(place)))
    values = description.of(kind)
    for name in description.modules & sys.modules.keys():
        cloudpickle.register_pickle_by_value(sys.modules[name])
    defaults = kind.validate_options({}).model_dump(mode="json")  # Some may be a built-in base's.
    return digest([values, defaults, sorted(description.files.values())])


class _Description:
    """Any value as JSON that is the same in every process."""

    def __init__(self) -> None:
        self.modules: set[str] = set()
        self.files: dict[Path, str] = {}
        self._seen: dict[int, tuple[int, object]] = {}

    def of(self, value: Any) -> Any:
        if type(value) in (type(None), type(...), bool, int, float, complex, str):
            return repr(value)
        if type(value) is bytes:
            return hashlib.sha256(value).hexdigest()
        if type(value) is tuple:
            return [self.of(item) for item in value]
        if type(value) in (set, frozenset):
            return sorted(self._alone(item) for item in value)
        if id(value) in self._seen:
            return self._seen[id(value)][0]
        self._seen[id(value)] = len(self._seen), value
        if isinstance(value, ModuleType | type | FunctionType):
            return self._definition(value)
        return self._instance(value)

    def _alone(self, member: Any) -> str:
        """A set's member, untouched by the order in which the others came."""
        seen = dict(self._seen)
        text = str(self.of(member))
        self._seen = seen
        return text

    def _definition(self, value: ModuleType | type | FunctionType) -> Any:
        module = value.__name__ if isinstance(value, ModuleType) else value.__module__
        local = "<locals>" in getattr(value, "__qualname__", "") and isinstance(value, FunctionType)
        if not is_users(module) and not local:
            if isinstance(value, ModuleType):
                return module
            return value.__qualname__, getattr(value, "revision", None)  # of a built-in base
        if is_users(module):
            self.modules.add(module)
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, ModuleType):
            finish_imports(value, vars(value))
        skipped, bases = WITHOUT_EFFECT, getattr(value, "__bases__", ())
        if isinstance(value, type) and issubclass(value, Component):
            skipped = WITHOUT_EFFECT | ONLY_FOR_PLANNING
        members = tuple(item for item in vars(value).items() if item[0] not in skipped)
        return self.of((bases, members))

    def _function(self, function: FunctionType) -> Any:
        scope, codes = function.__globals__, list(_with_nested(function.__code__))
        names = {name for code in codes for name in code.co_names}
        if is_users(scope.get("__name__")):
            finish_imports(sys.modules.get(scope.get("__name__", "")), names & scope.keys())
            used = tuple((name, scope[name]) for name in sorted(names & scope.keys()))
            folder = Path(scope.get("__file__") or "notebook").parent
            for code in codes:
                self._add_imports(code, folder, scope.get("__package__"))
        else:  # a library's wrapper, whose closure has what it wraps
            used = ()
        parts = function.__code__, function.__defaults__, function.__kwdefaults__
        return self.of((*parts, function.__closure__, vars(function), used))

    def _instance(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            code = value.co_code, value.co_names, value.co_consts, value.co_exceptiontable
            arguments = value.co_varnames, value.co_argcount, value.co_kwonlyargcount
            return self.of((*code, *arguments, value.co_freevars))
        if isinstance(value, torch.Tensor):
            return self.of((str(value.dtype), value.detach().cpu().to_dense().double().numpy()))
        if isinstance(value, cached_property):
            return self.of(value.func)
        if not is_users(type(value).__module__) and hasattr(value, "__wrapped__"):
            # A cached function pickles as its name, and one of Numba's with a random id.
            return self.of((value.__wrapped__, getattr(value, "targetoptions", None)))
        special = cloudpickle.Pickler.dispatch_table.get(type(value))
        try:
            recipe = special(value) if special else value.__reduce_ex__(4)
        except Exception:  # No worker can be sent it, so its run will fail and say so.
            return type(value).__qualname__
        if isinstance(recipe, str):
            return recipe
        return self.of((*recipe[:3], *(tuple(items or ()) for items in recipe[3:5])))

    def _add_imports(self, code: CodeType, folder: Path, package: str | None = None) -> None:
        """The user's files that this code imports."""
        names = [op.argval for op in dis.get_instructions(code) if op.opname == "IMPORT_NAME"]
        if names and package:
            names.append(package)  # The import may be relative.
            for path in folder.glob("*.py"):
                if is_dropped_in(f"{package}.{path.stem}"):
                    self.add_files(path)
        if IMPORTS_BY_NAME.intersection(code.co_names):  # It could be any file beside it.
            names += [path.stem for path in folder.glob("*.py")]
            names += [constant for constant in code.co_consts if isinstance(constant, str)]
        for top in {name.partition(".")[0] for name in names} - {"nsbench"}:
            if top.isidentifier() and (spec := PathFinder.find_spec(top, [str(folder), *sys.path])):
                for place in spec.submodule_search_locations or [str(spec.origin)]:
                    if not _in_library(Path(place)):
                        self.add_files(Path(place))

    def add_files(self, place: Path) -> None:
        """A module's file or a package's folder, and the user's files that those import."""
        for path in place.rglob("*.py") if place.is_dir() else [place]:
            if path not in self.files:
                source = path.read_bytes()
                try:
                    tree = ast.parse(source)
                except (SyntaxError, ValueError):  # compiled code, or no Python at all
                    self.files[path] = self.of(source)
                    continue
                self.files[path] = digest([path.name, ast.dump(tree)])
                for code in _with_nested(compile(tree, path, "exec")):
                    self._add_imports(code, place.parent)


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)
