"""Check an estimator's settings against the types that its `__init__` declares."""

from functools import cache
from typing import Annotated, Any, get_origin, get_type_hints

from pydantic import TypeAdapter, ValidationError

from tailwatch.errors import InputError


def check_settings(estimator: Any) -> None:
    """Refuse the first setting that is outside its `Annotated` limits."""
    for name, rule in _rules(type(estimator).__init__).items():
        value = getattr(estimator, name)
        try:
            rule.validate_python(value.item() if hasattr(value, "item") else value, strict=True)
        except ValidationError as error:
            problems = " or ".join(problem["msg"].lower() for problem in error.errors())
            raise InputError(
                f"The '{name}' parameter of {type(estimator).__name__} is {value!r}: {problems}."
            ) from None


@cache
def _rules(constructor: Any) -> dict[str, TypeAdapter]:
    hints = get_type_hints(constructor, include_extras=True)
    return {name: TypeAdapter(h) for name, h in hints.items() if get_origin(h) is Annotated}
