"""Columns out of pandas and polars frames, without copying where the dtype allows it."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from decimal import Decimal
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from repairkit.tables.reading.column import Column, quote


class Table(ABC):
    """A user's frame, with the name of the sample that it holds."""

    def __init__(self, frame: Any, sample: str) -> None:
        self.frame = frame
        self.sample = sample
        self.names = list(frame.columns)

    def read(self, name: Hashable) -> Column:
        """Return a column as numbers if it holds numbers, and else as labels."""
        position = self._position(name)
        column = self._numbers(name, position) or self._labels(name, position)
        return column if column.is_declared_category else numbers_from_labels(column)

    def read_labels(self, name: Hashable) -> Column:
        """Return a column as labels, whatever it holds. Large integers stay distinct."""
        return self._labels(name, self._position(name))

    @abstractmethod
    def _numbers(self, name: Hashable, position: int) -> Column | None: ...

    @abstractmethod
    def _labels(self, name: Hashable, position: int) -> Column: ...

    def _position(self, name: Hashable) -> int:
        positions = [at for at, found in enumerate(self.names) if (found,) == (name,)]
        if len(positions) > 1:
            raise ValueError(
                f"The {self.sample} sample has {len(positions)} columns named {name!r}; "
                "rename or drop all but one."
            )
        if not positions:
            raise ValueError(f"The {self.sample} sample has no column {name!r}. {self._hint(name)}")
        return positions[0]

    def _hint(self, name: Hashable) -> str:
        spellings = {str(found).casefold(): found for found in self.names}
        nearest = get_close_matches(str(name).casefold(), spellings, n=1, cutoff=0.5)
        if nearest:
            return f"Did you mean {spellings[nearest[0]]!r}?"
        return f"Its columns are {quote(self.names, limit=12) or 'none'}."

    def _nested_error(self, name: Hashable) -> ValueError:
        return Column(self.sample, name, np.empty(0)).error(
            "holds lists or other compound values; it needs one number or label in each row."
        )


class PandasTable(Table):
    """A pandas frame. Rows are read by position, so its index plays no part."""

    def _numbers(self, name: Hashable, position: int) -> Column | None:
        series = self.frame.iloc[:, position]
        kind = series.dtype.kind
        if kind not in "biuf":
            return None
        has_nulls = not isinstance(series.dtype, np.dtype) and series.hasnans
        values = series.to_numpy(float, na_value=np.nan) if has_nulls else series.to_numpy()
        return Column(self.sample, name, values, is_integer=kind in "iu")

    def _labels(self, name: Hashable, position: int) -> Column:
        series = self.frame.iloc[:, position]
        try:
            codes, labels = pd.factorize(series)
        except (TypeError, NotImplementedError):
            raise self._nested_error(name) from None
        is_category = str(series.dtype).startswith(("category", "dictionary"))
        return Column(self.sample, name, codes, labels.tolist(), is_declared_category=is_category)

    def _hint(self, name: Hashable) -> str:
        if name in self.frame.index.names:
            return "It is in the index; call reset_index() first."
        return super()._hint(name)


class PolarsTable(Table):
    """A polars frame. It is read through NumPy, so pyarrow is not needed."""

    def _numbers(self, name: Hashable, position: int) -> Column | None:
        import polars as pl

        series = self.frame.to_series(position)
        dtype = series.dtype
        if not (dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)):
            return None
        if series.has_nulls() or dtype.is_decimal() or str(dtype).endswith("Int128"):
            series = series.cast(pl.Float64)
        return Column(self.sample, name, series.to_numpy(), is_integer=dtype.is_integer())

    def _labels(self, name: Hashable, position: int) -> Column:
        import polars as pl

        series = self.frame.to_series(position)
        if series.dtype.is_nested() or series.dtype == pl.Object:
            raise self._nested_error(name)
        is_category = series.dtype in (pl.Categorical, pl.Enum)
        if series.dtype.is_float():
            series = series.fill_nan(None)
        if is_category or series.dtype == pl.String:
            keys = (series if is_category else series.cast(pl.Categorical)).to_physical()
        else:
            keys = series.rank("dense")
        # Both list the labels in the order in which they first appear.
        codes, _ = pd.factorize(keys.to_numpy())
        labels = series.unique(maintain_order=True).drop_nulls().to_list()
        return Column(self.sample, name, codes, labels, is_declared_category=is_category)


def open_table(frame: Any, sample: str) -> Table:
    """Wrap a pandas or polars DataFrame, and refuse anything else."""
    if isinstance(frame, pd.DataFrame):
        return PandasTable(frame, sample)
    kinds = {kind.__name__ for kind in type(frame).__mro__ if kind.__module__.startswith("polars.")}
    if "DataFrame" in kinds:
        return PolarsTable(frame, sample)
    advice = "; call collect() first" if "LazyFrame" in kinds else ""
    raise TypeError(
        f"The {sample} sample must be a pandas or polars DataFrame; "
        f"got {type(frame).__name__}{advice}."
    )


def numbers_from_labels(column: Column) -> Column:
    """Return the column as numbers if every label is one, as in a column of Decimal objects."""
    labels = column.labels
    if labels is None or not all(isinstance(at, Real | Decimal | np.bool_) for at in labels):
        return column
    # Code −1 picks the NaN at the end.
    values = np.array([*labels, np.nan], dtype=float)[column.values]
    is_integer = all(isinstance(label, Integral) for label in labels)
    return Column(column.sample, column.name, values, is_integer=is_integer)
