"""One column of a user's table, as NumPy values that remember where they came from."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from repairkit.tables.reading.labels import label_keys

#: Of more labels than this none stands for the rest in a fit, and sorting them would be slow.
_MOST_ORDERED = 1000


@dataclass(frozen=True, eq=False)
class Column:
    """Numbers in their own dtype, or codes into ``labels``. A missing entry is NaN, or code −1.

    ``values`` may be a view of the user's data, so nothing writes to it.
    """

    sample: str
    name: Hashable
    values: NDArray[Any]
    labels: list[Any] | None = None
    is_integer: bool = False
    is_declared_category: bool = False
    #: The values as integers, where a missing entry has made them floats, which may round them.
    integers: NDArray[Any] | None = None

    @property
    def n_levels(self) -> int:
        return len(self.labels or ())

    @cached_property
    def keys(self) -> list[str]:
        """The labels in a form that matches between tables."""
        return label_keys(self.labels or [])

    def error(self, cause: str) -> ValueError:
        """Return an error that names the sample and the column."""
        return ValueError(f"In the {self.sample} sample, column {self.name!r} {cause}")

    def with_numbers(self, values: NDArray[Any]) -> Self:
        """Return this column with other numbers in it."""
        return replace(self, values=values, labels=None, integers=None)

    def as_numbers(self) -> Self:
        """Return the column as numbers if every label is one, as in a column of Decimals."""
        labels = self.labels
        if labels is None or not all(isinstance(at, Real | Decimal | np.bool_) for at in labels):
            return self
        return self.with_labels_as(labels)

    def with_labels_as(self, numbers: list[Any]) -> Self:
        """Return the column with a number in place of each label."""
        is_integer = all(isinstance(number, Integral) for number in numbers)
        column = replace(self, labels=None, is_integer=is_integer, is_declared_category=False)
        # Code −1 picks the entry at the end.
        exact = np.array([*numbers, 0])
        integers = exact[self.values] if exact.dtype.kind in "iu" else None
        if integers is not None and (self.values >= 0).all():
            return column.with_numbers(integers)
        floats = np.array([*numbers, np.nan], dtype=float)[self.values]
        return replace(column, values=floats, integers=integers)

    def subset(self, keep: NDArray[np.bool_] | NDArray[np.intp]) -> Self:
        """Return some complete rows, without the labels that they do not use."""
        if self.labels is None:
            exact = self.values if self.integers is None else self.integers
            return self.with_numbers(exact[keep])
        codes, used = pd.factorize(self.values[keep])
        return replace(self, values=codes, labels=[self.labels[code] for code in used])

    def commonest_first(self) -> Self:
        """Return complete labels in an order that the order of the rows cannot change."""
        if not (self.labels and len(self.labels) <= _MOST_ORDERED):
            return self
        counts = np.bincount(self.values, minlength=self.n_levels)
        order = np.lexsort((np.array(self.keys), -counts))
        codes = np.argsort(order).astype(self.values.dtype).take(self.values)
        return replace(self, values=codes, labels=[self.labels[code] for code in order])

    def glimpse(self) -> NDArray[Any]:
        """Return up to about a thousand evenly spaced values."""
        return self.values[:: len(self.values) // 1024 + 1]

    @cached_property
    def ordered_glimpse(self) -> NDArray[Any]:
        """A `glimpse`, in order."""
        return np.sort(self.glimpse())

    @cached_property
    def values_seen(self) -> NDArray[Any]:
        """The distinct values of a `glimpse`, in order."""
        # On so few integers np.unique, which hashes them, takes several times as long.
        values = self.ordered_glimpse
        is_new = values[1:] != values[:-1]
        return values if is_new.all() else np.concatenate([values[:1], values[1:][is_new]])

    def shows_repeats(self) -> bool:
        """Return whether a `glimpse` holds some value twice."""
        return len(self.values_seen) < len(self.ordered_glimpse)

    def typical_value(self) -> float:
        """Return a value of the column that is near its median."""
        return float(self.ordered_glimpse[len(self.ordered_glimpse) // 2])

    @cached_property
    def ends(self) -> tuple[Any, Any]:
        """The lowest and the highest value."""
        return self.values.min(), self.values.max()

    def two_values(self) -> tuple[float, float] | None:
        """Return the lowest and highest value, if the column has none in between."""
        return (float(self.ends[0]), float(self.ends[1])) if self._has_only_ends else None

    @cached_property
    def _has_only_ends(self) -> bool:
        if len(self.values_seen) > 2:
            return False
        low, high = self.ends
        are_adjacent = self.values.dtype.kind != "f" and int(high) - int(low) <= 1
        return are_adjacent or not ((self.values > low) & (self.values < high)).any()


def quote(labels: list[Any], limit: int = 4) -> str:
    """Return the first few labels, for a message."""
    shown = ", ".join(f"{label!r:.40}" for label in labels[:limit])
    return shown + (", ..." if len(labels) > limit else "")


def count_of(count: int, noun: str) -> str:
    """Return "1 row" or "2,500 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
