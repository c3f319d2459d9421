"""The means to declare options, and to check the values that a user gives."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from .errors import InputError, unknown


class Options(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True
    )


M = TypeVar("M", bound=BaseModel)


def checked(model: type[M], section: str, values: Mapping[str, object]) -> M:
    """`values` as a `model`, or an error that names the option as `section.name`."""
    for name in values:
        if name not in model.model_fields:
            raise unknown(
                "option",
                f"{section}.{name}",
                (f"{section}.{known}" for known in model.model_fields),
            )
    try:
        return model.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join([section, *map(str, first["loc"][:1])])
        raise InputError(f"{name} cannot be {first['input']!r}: {first['msg']}.") from None


def option(default: object, description: str) -> Any:
    return Field(default, description=description)
