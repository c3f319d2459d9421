"""What samplers and backbones share: a name, and annotated fields that are checked options."""

from functools import cache
from typing import Any, ClassVar, get_origin, get_type_hints

from pydantic import BaseModel, create_model

from ..datasets.options import Options, checked


class Component:
    """Every public annotated field with a default is an option."""

    name: ClassVar[str]
    revision: ClassVar[int] = 1
    """Raised when a built-in method's results change, which makes its stored runs stale."""

    def configure(self, options: dict[str, Any]) -> None:
        section = getattr(self, "name", type(self).__name__)
        vars(self).update(checked(self.option_model(), section, options))

    @classmethod
    def option_model(cls) -> type[BaseModel]:
        if "_option_fields" not in vars(cls):
            # Kept on the class, so that it reaches workers that cannot import its module.
            ours = [base for base in cls.__mro__ if issubclass(base, Component)]
            names = {name for base in ours for name in getattr(base, "__annotations__", {})}
            fields = {
                name: (hint, getattr(cls, name))
                for name, hint in get_type_hints(cls, include_extras=True).items()
                if name in names and hasattr(cls, name)
                if not name.startswith("_") and ClassVar not in (hint, get_origin(hint))
            }
            setattr(cls, "_option_fields", fields)  # noqa: B010
        return _model(cls)


@cache
def _model(kind: Any) -> type[BaseModel]:
    return create_model(kind.__name__, __base__=Options, **kind._option_fields)
