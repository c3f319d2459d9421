"""What samplers and backbones share: a name, and annotated fields that are checked options."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, get_args, get_origin, get_type_hints

from pydantic import BaseModel, PydanticSchemaGenerationError, TypeAdapter, create_model

from .errors import InputError
from .options import Options, checked


class Component:
    """Every public annotated field with a default is an option."""

    name: ClassVar[str]
    title: ClassVar[str]
    """Its name in tables, if that is not `name`."""
    revision: ClassVar[int] = 1
    """Raised when a built-in method's results change, which makes its stored runs stale."""
    defaults_when: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """Other defaults, under a condition such as `dataset=kuairand` or `schedule=prefix`."""

    @classmethod
    def validate_options(cls, given: Mapping[str, Any]) -> BaseModel:
        """Every option's checked value: the one given, or else the class's."""
        defaults = {name: getattr(cls, name, None) for name in _option_types(cls)}
        model = _model(cls)  # type: ignore[arg-type]
        return checked(model, getattr(cls, "name", cls.__name__), {**defaults, **given})

    @classmethod
    def file_options(cls) -> list[str]:
        """The options of type `Path`, which name files of side information."""
        return [name for name, hint in _option_types(cls).items() if _has_paths(hint)]

    def _take_options(self, given: Mapping[str, Any]) -> None:
        """Options that `construct` has already set keep their values."""
        earlier = {k: v for k, v in vars(self).items() if k in _option_types(type(self))}
        vars(self).update(self.validate_options({**earlier, **given}))


def construct[C: Component](kind: type[C], options: Mapping[str, Any], *arguments: Any) -> C:
    """An instance whose options are in place before its `__init__`, which is not passed them."""
    made, values = kind.__new__(kind), dict(kind.validate_options(options))
    vars(made).update(values)
    kind.__init__(made, *arguments)
    for name in options:
        if getattr(made, name) != values[name]:
            raise InputError(
                f"its __init__ overwrites the option {name}, which is {values[name]!r}. An option "
                f"is an annotated field of the class, and is read as self.{name}."
            )
    return made


def _option_types(kind: Any) -> dict[str, Any]:
    if "_option_types" not in vars(kind):
        # Kept on the class, so that they reach workers that cannot import its module.
        ours = [base for base in kind.__mro__ if issubclass(base, Component)]
        names = {name for base in ours for name in getattr(base, "__annotations__", {})}
        kind._option_types = {
            name: hint if hasattr(kind, name) else hint | None  # a file that must be given
            for name, hint in get_type_hints(kind, include_extras=True).items()
            if name in names and (hasattr(kind, name) or hint is Path)
            if name not in ("name", "title") and not name.startswith("_") and _can_be_set(hint)
        }
    return kind._option_types


def _has_paths(hint: Any) -> bool:
    """Also as `Path | None` or `list[Path]`."""
    return hint is Path or (get_origin(hint) is not dict and any(map(_has_paths, get_args(hint))))


def _can_be_set(hint: Any) -> bool:
    """A field of another type, such as a tensor, is state."""
    if ClassVar in (hint, get_origin(hint)):
        return False
    try:
        TypeAdapter(hint)
    except PydanticSchemaGenerationError:
        return False
    return True


@cache
def _model(kind: Any) -> type[BaseModel]:
    fields: dict[str, Any] = {name: (hint, ...) for name, hint in _option_types(kind).items()}
    return create_model(kind.__name__, __base__=Options, **fields)
