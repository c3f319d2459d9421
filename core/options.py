"""The means to declare options, and to check the values that a user gives."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from .errors import InputError, unknown


class Options(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True
    )


def checked[M: BaseModel](
    model: type[M], section: str, values: Mapping[str, object], depth: int = 1
) -> M:
    """`values` as a `model`, or an error that names the option as `section.name`.

    In nested models, the name has up to `depth` parts.
    """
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
        if isinstance(cause := first.get("ctx", {}).get("error"), InputError):
            raise InputError(f"{str(cause).rstrip('.')}.") from None
        name = ".".join(
            [section, *(part for part in first["loc"] if isinstance(part, str))][: depth + 1]
        )
        if first["type"] in ("missing", "extra_forbidden"):
            problem = "is missing" if first["type"] == "missing" else "is not a key that it has"
            raise InputError(f"{name} {problem}.") from None
        raise InputError(f"{name} cannot be {first['input']!r}: {first['msg']}.") from None


def option(default: object, description: str) -> Any:
    return Field(default, description=description)


def unique(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise InputError(f"{key} is set twice, to {found[key]!r} and to {value!r}.")
        found[key] = value
    return found
