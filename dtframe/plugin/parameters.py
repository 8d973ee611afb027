"""A component's parameters, typed and bounded by their annotations."""

import inspect
from dataclasses import dataclass
from functools import cached_property
from math import isnan
from typing import Annotated, Any

from annotated_types import Ge, Gt, Interval
lazy import pydantic

from dtframe.errors import UserError

Count = Annotated[int, Ge(1)]
"""An integer parameter that is at least 1."""
Whole = Annotated[int, Ge(0)]
"""An integer parameter that is at least 0."""
Positive = Annotated[float, Gt(0)]
"""A float parameter that is greater than 0."""
NonNegative = Annotated[float, Ge(0)]
"""A float parameter that is at least 0."""
Share = Annotated[float, Interval(gt=0, lt=1)]
"""A float parameter strictly between 0 and 1."""
Probability = Annotated[float, Interval(ge=0, le=1)]
"""A float parameter between 0 and 1, inclusive."""

NO_DEFAULT = inspect.Parameter.empty

# The type of a parameter without an annotation. `power=2` also accepts 1.5.
_ANNOTATIONS_BY_DEFAULT_TYPE = {bool: bool, str: str, float: float, int: int | float}


@dataclass(frozen=True, eq=False)
class Parameter:
    """A named, typed setting."""

    name: str
    annotation: Any
    default: Any = NO_DEFAULT

    @classmethod
    def from_argument(cls, argument: inspect.Parameter) -> Parameter:
        annotation = argument.annotation
        if annotation is inspect.Parameter.empty:
            annotation = _ANNOTATIONS_BY_DEFAULT_TYPE.get(type(argument.default), Any)
        elif argument.default is None:
            annotation = annotation | None
        return cls(argument.name, annotation, argument.default)

    @property
    def is_required(self) -> bool:
        return self.default is NO_DEFAULT

    def validate(self, value: Any, owner_label: str) -> Any:
        """Return `value` converted to the parameter's type, or raise `UserError`."""
        is_numpy_scalar = hasattr(value, "dtype") and not value.shape
        if is_numpy_scalar:
            value = value.item()
        try:
            converted = self._type_adapter.validate_python(value)
        except pydantic.ValidationError as error:
            raise self._make_error(value, owner_label, _format_requirement(error)) from None
        # Pydantic accepts both of these as numbers.
        is_converted_bool = isinstance(value, bool) and not isinstance(converted, bool)
        is_nan = isinstance(converted, float) and isnan(converted)
        if is_converted_bool or is_nan:
            raise self._make_error(value, owner_label, "a number")
        return converted

    def _make_error(self, value: Any, owner_label: str, requirement: str) -> UserError:
        return UserError(
            f"{owner_label} cannot take {self.name}={value!r}: it should be {requirement}."
        )

    @cached_property
    def _type_adapter(self) -> pydantic.TypeAdapter[Any]:
        config = pydantic.ConfigDict(arbitrary_types_allowed=True)
        return pydantic.TypeAdapter(self.annotation, config=config)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the cached type adapter."""
        return {"name": self.name, "annotation": self.annotation, "default": self.default}


def _format_requirement(error: pydantic.ValidationError) -> str:
    """Join the requirements of a union's members, as in "a valid integer or less than 1"."""
    requirements = [
        details["msg"].removeprefix("Input should be ").partition(", unable")[0]
        for details in error.errors()
    ]
    return " or ".join(dict.fromkeys(requirements))
