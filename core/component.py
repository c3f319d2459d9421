"""What samplers and backbones share: a name, and annotated fields that are checked options."""

import inspect
from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar, TypeVar, get_origin, get_type_hints

from pydantic import BaseModel, PydanticSchemaGenerationError, TypeAdapter, create_model

from .errors import InputError
from .options import Options, checked


class Component:
    """Every public annotated field with a default is an option."""

    name: ClassVar[str]
    revision: ClassVar[int] = 1
    """Raised when a built-in method's results change, which makes its stored runs stale."""

    @classmethod
    def settle(cls, options: Mapping[str, Any]) -> BaseModel:
        """Every option's checked value: the one given, or else the class's."""
        defaults = {name: getattr(cls, name) for name in _option_types(cls)}
        model = _model(cls)  # type: ignore[arg-type]
        return checked(model, getattr(cls, "name", cls.__name__), {**defaults, **options})

    def _take_options(self, given: Mapping[str, Any]) -> None:
        """Those that `construct` has set stay."""
        earlier = {k: v for k, v in vars(self).items() if k in _option_types(type(self))}
        vars(self).update(self.settle({**earlier, **given}))


C = TypeVar("C", bound=Component)


def construct(kind: type[C], given: Mapping[str, Any], *arguments: Any) -> C:
    """An instance with these options, even if its own `__init__` drops or does not take them."""
    made, options = kind.__new__(kind), given.keys() & _option_types(kind)
    made._take_options({name: given[name] for name in options})
    taken = inspect.signature(kind.__init__).parameters
    takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in taken.values())
    withheld = {name: vars(made)[name] for name in options if not takes_all and name not in taken}
    kind.__init__(made, *arguments, **{k: v for k, v in given.items() if k not in withheld})
    for name, value in withheld.items():
        if getattr(made, name) != value:
            raise InputError(f"its __init__ overwrites the option {name}, which is {value!r}.")
    return made


def _option_types(kind: Any) -> dict[str, Any]:
    if "_option_types" not in vars(kind):
        # Kept on the class, so that they reach workers that cannot import its module.
        ours = [base for base in kind.__mro__ if issubclass(base, Component)]
        names = {name for base in ours for name in getattr(base, "__annotations__", {})}
        kind._option_types = {
            name: hint
            for name, hint in get_type_hints(kind, include_extras=True).items()
            if name in names and hasattr(kind, name)
            if not name.startswith("_") and _can_be_set(hint)
        }
    return kind._option_types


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
