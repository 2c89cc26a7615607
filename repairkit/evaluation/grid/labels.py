"""Grid values as plain numbers and text, which can be hashed, shown and saved."""

import re
from collections import defaultdict
from collections.abc import Hashable
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator

from repairkit.evaluation.grid.priors import is_distribution, spelt_out
from repairkit.fingerprint import Fingerprint
from repairkit.validation import Array

Label: TypeAlias = float | str | None
#: An array with more entries than this shows only its two ends.
_LONGEST_ARRAY = 8


class Labels:
    """Gives equal values of a key one label. Different ones that read alike get #2, #3, and on."""

    def __init__(self) -> None:
        # Holding each object keeps its id from being reused.
        self._known: dict[tuple[str, int], tuple[str, object]] = {}
        self._first: dict[tuple[str, str], object] = {}
        self._numbers: dict[tuple[str, str], dict[Hashable, int]] = defaultdict(dict)

    def of(self, key: str, value: object, text: str = "") -> Label:
        """Return a number as it is, and anything else as one line: ``text``, or its description."""
        value = value.item() if isinstance(value, np.generic) else value
        if value is None or isinstance(value, int | float):
            return value
        if (key, id(value)) not in self._known:
            text = text or (value if isinstance(value, str) else describe(value))
            first = self._first.setdefault((key, text), value)
            if first is not value:
                numbers = self._numbers[key, text] or {Fingerprint(first).key: 1}
                number = numbers.setdefault(Fingerprint(value).key, len(numbers) + 1)
                self._numbers[key, text] = numbers
                text += f" #{number}" if number > 1 else ""
            self._known[key, id(value)] = text, value
        return self._known[key, id(value)][0]


def describe(value: Any) -> str:
    """Return one line of text that is the same in every process."""
    if (numbers := as_numbers(value)) is not None:
        return _describe_array(numbers)
    text = str(getattr(value, "__name__", None) or repr(value))
    held = value.get_params().values() if isinstance(value, BaseEstimator) else ()
    for each in filter(is_distribution, (value, *held)):
        text = text.replace(repr(each), spelt_out(each))
    return " ".join(re.sub(r" at 0x[0-9a-fA-F]+", "", text).split())


def _describe_array(values: Any) -> str:
    if not values.ndim:
        return f"{values:.4g}"
    if len(values) <= _LONGEST_ARRAY:
        return f"[{', '.join(map(_describe_array, values))}]"
    first, second, last = map(_describe_array, values[[0, 1, -1]])
    return f"[{first}, {second}, ..., {last}]"


def as_numbers(value: object) -> Array | None:
    """Return an array, a list or a tuple as floats, if it is a regular one of numbers."""
    if isinstance(value, np.ndarray | list | tuple):
        with suppress(ValueError):
            if (array := np.asarray(value)).dtype.kind in "iuf":
                return np.asarray(array + 0.0, float)
    return None
