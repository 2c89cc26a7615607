"""Grid values as plain numbers and text, which can be hashed, shown and saved."""

import re
from collections import defaultdict
from collections.abc import Hashable
from typing import Any, TypeAlias

import numpy as np
from scipy import stats
from sklearn.base import BaseEstimator

from repairkit.fingerprint import Fingerprint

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

    def of(self, key: str, value: object) -> Label:
        """Return a number as it is, and anything else as one line of text."""
        if value is None or isinstance(value, int | float):
            return value
        if (key, id(value)) not in self._known:
            text = value if isinstance(value, str) else describe(value)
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
    if isinstance(value, np.ndarray):
        text = np.array2string(value, precision=4, threshold=_LONGEST_ARRAY, separator=", ")
    else:
        text = str(getattr(value, "__name__", None) or repr(value))
    held = value.get_params().values() if isinstance(value, BaseEstimator) else ()
    for each in value, *held:
        # All frozen scipy distributions print alike, and their class is not public.
        if isinstance(getattr(each, "dist", None), stats.rv_continuous | stats.rv_discrete):
            arguments = [*map(str, each.args), *(f"{key}={at}" for key, at in each.kwds.items())]
            text = text.replace(repr(each), f"{each.dist.name}({', '.join(arguments)})")
    return " ".join(re.sub(r" at 0x[0-9a-fA-F]+", "", text).split())
