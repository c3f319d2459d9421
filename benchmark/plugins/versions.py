"""A version for each sampler and backbone, which changes when its results may.

A plug-in's version is a hash of the class as it is in memory: its compiled code, its attributes,
and the values and code of the user's own that those refer to. Text would not do, since a script
may set a global between two runs, and a notebook has no file.
"""

import hashlib
import site
import sys
import sysconfig
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import torch

from ...core.component import Component
from ..storage.records import digest

LIBRARIES = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
IGNORED = {
    *("__doc__", "__module__", "__dict__", "__weakref__", "__firstlineno__", "__slotnames__"),
    *("__annotate_func__", "__annotations_cache__", "__dataclass_fields__", "_abc_impl"),
    *("_option_types", "space"),
}


def is_users(module: str) -> bool:
    """Neither a library's nor nsbench's."""
    file = getattr(sys.modules.get(module), "__file__", None)
    if file is None or module.startswith("nsbench."):
        return module == "__main__"
    return module.startswith("nsbench_plugin") or not any(map(Path(file).is_relative_to, LIBRARIES))


def version(kind: type[Component], built_in: bool) -> str:
    if built_in:
        return str(kind.revision)
    return digest(_Description(kind.__module__.partition(".")[0]).of(kind))


class _Description:
    """Any value as JSON that is the same in every process."""

    def __init__(self, package: str) -> None:
        self.package = package  # An installed plug-in's own package counts as the user's.
        self.seen: dict[int, tuple[int, object]] = {}

    def followed(self, module: str | None) -> bool:
        return module is not None and (module.partition(".")[0] == self.package or is_users(module))

    def of(self, value: Any, names: frozenset[str] = frozenset()) -> Any:
        """`names` are those that the code at hand mentions."""
        if type(value) in (type(None), type(...), bool, int, float, complex, str):
            return repr(value)
        if type(value) is bytes:
            return hashlib.sha256(value).hexdigest()
        if type(value) is tuple:
            return [self.of(item, names) for item in value]
        if type(value) in (set, frozenset):
            return sorted(str(_Description(self.package).of(item)) for item in value)
        if isinstance(value, ModuleType):
            used = sorted(names & vars(value).keys()) if self.followed(value.__name__) else []
            return value.__name__, [(n, self.of(vars(value)[n], names - {n})) for n in used]
        if id(value) in self.seen:
            return self.seen[id(value)][0]
        self.seen[id(value)] = len(self.seen), value
        return self._once(value)

    def _once(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            parts = value.co_code, value.co_names, value.co_consts, value.co_exceptiontable
            return self.of((*parts, value.co_varnames))
        if isinstance(value, type | FunctionType) and not self.followed(value.__module__):
            revision = getattr(value, "revision", None)  # of a built-in base
            return value.__qualname__, revision, self.of(getattr(value, "__wrapped__", None))
        if isinstance(value, type):
            members = {k: v for k, v in vars(value).items() if k not in IGNORED}
            return self.of(value.__bases__), self._items(members)
        if isinstance(value, FunctionType):
            names, scope = frozenset(_names(value.__code__)), value.__globals__
            used = {name: scope[name] for name in sorted(names & scope.keys())}
            cells = tuple(cell.cell_contents for cell in value.__closure__ or ())
            rest = value.__code__, value.__defaults__, value.__kwdefaults__, cells
            return self.of(rest, names), self._items(used, names)
        if isinstance(value, property):
            return self.of((value.fget, value.fset))
        if isinstance(value, torch.Tensor):
            return self.of((str(value.dtype), value.detach().cpu().to_dense().double().numpy()))
        for inner in "__wrapped__", "func":  # staticmethod, cache, Numba, cached_property
            if hasattr(value, inner) and not hasattr(value, "keywords"):
                return self.of(getattr(value, inner))
        try:
            recipe = value.__reduce_ex__(4)  # how pickle would rebuild it
        except TypeError:
            return type(value).__qualname__
        if isinstance(recipe, str):
            return recipe
        return self.of((*recipe[:3], *(tuple(items or ()) for items in recipe[3:5])))

    def _items(self, values: Mapping[str, Any], names: frozenset[str] = frozenset()) -> Any:
        return [(name, self.of(value, names)) for name, value in values.items()]


def _names(code: CodeType) -> Iterable[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
