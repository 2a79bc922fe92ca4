"""Plain values as the attributes of an ad, for those who write the same few again and again."""

from collections.abc import Mapping
from functools import lru_cache

from negotiator.expr.attribute import Attribute, Attributes


def literals(values: Mapping[str, object]) -> Attributes:
    """Return attributes by lower-case name. The values are numbers, booleans and strings."""
    return dict(map(literal, values, values.values()))


@lru_cache(maxsize=4096, typed=True)
def literal(name: str, value: object) -> tuple[str, Attribute]:
    """Return the lower-case name and an attribute with this value. Repeats share one object."""
    return name.lower(), Attribute.of(name, value)
