"""Python's values, as the text that a flag or a model file would have."""

import os
from collections.abc import Iterable
from decimal import Decimal
from numbers import Integral, Real
from typing import Any


def text(value: object, keyword: str) -> str:
    """A float becomes the shortest decimal that reads back as it, so `0.01` is a hundredth."""
    if isinstance(value, str | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, bool) or not isinstance(value, Real | Decimal):
        raise TypeError(f"`{keyword}` takes text or a number, not `{type(value).__name__}`")
    if isinstance(value, Integral):
        # `str` refuses an integer of more than 4,300 digits.
        return str(Decimal(int(value)))
    return str(value).removesuffix(".0")


def several(value: Any) -> list[Any]:
    """The items of a list, a range or an array; or else the value alone."""
    is_many = isinstance(value, Iterable) and not isinstance(value, str | bytes) and getattr(value, "ndim", 1) > 0
    return list(value) if is_many else [value]


def texts(value: object, keyword: str) -> list[str]:
    return [text(item, keyword) for item in several(value)]
