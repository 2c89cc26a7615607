"""Columns out of any frame that narwhals reads, without copying where the dtype allows it."""

from collections.abc import Hashable
from difflib import get_close_matches
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from repairkit.tables.reading.column import Column, quote
from repairkit.tables.reading.labels import merge_spellings


class FrameReader:
    """A user's frame, with the name of the sample that it holds. Rows are read by position."""

    def __init__(self, frame: Any, sample: str) -> None:
        self.sample = sample
        # narwhals refuses a name that pandas holds twice, and takes longer to wrap a small frame
        # than we take to read it. So a pandas column is wrapped only if its dtype needs it.
        is_pandas = isinstance(frame, pd.DataFrame)
        self._frame = frame if is_pandas else nw.from_native(frame, pass_through=True)
        if not isinstance(self._frame, pd.DataFrame | nw.DataFrame):
            advice = "; call collect() first" if isinstance(self._frame, nw.LazyFrame) else ""
            raise TypeError(
                f"The {sample} sample must be a pandas or polars DataFrame, or an Arrow table; "
                f"got {type(frame).__name__}{advice}."
            )
        self.names: list[Hashable] = frame.columns.tolist() if is_pandas else [*self._frame.columns]

    def read(self, name: Hashable) -> Column:
        """Return a column as numbers if it holds numbers, and else as labels."""
        series = self._series(name)
        if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf":
            return Column(self.sample, name, series.values, is_integer=series.dtype.kind in "iu")
        series = nw.from_native(series, series_only=True)
        dtype = series.dtype
        if not (dtype.is_numeric() or dtype.is_boolean()):
            column = self._labels(name, series)
            return column if column.is_declared_category else column.as_numbers()
        if isinstance(dtype, nw.Decimal | nw.Int128) or (
            dtype.is_boolean() and series.null_count()
        ):
            series = series.cast(nw.Float64)
        values, is_integer = series.to_numpy(), dtype.is_integer()
        integers = None
        if is_integer and values.dtype.kind == "f" and not isinstance(dtype, nw.Int128):
            integers = series.fill_null(0).to_numpy()
        return Column(self.sample, name, values, is_integer=is_integer, integers=integers)

    def read_labels(self, name: Hashable) -> Column:
        """Return a column as labels, whatever it holds. Large integers stay distinct."""
        return self._labels(name, nw.from_native(self._series(name), series_only=True))

    def _labels(self, name: Hashable, series: nw.Series[Any]) -> Column:
        try:
            codes, labels = _factorize(series)
        except (TypeError, NotImplementedError):
            raise Column(self.sample, name, np.empty(0)).error(
                "holds lists or other compound values; it needs one number or label in each row."
            ) from None
        dtype = series.dtype
        is_category = isinstance(dtype, nw.Categorical | nw.Enum)
        codes, labels = merge_spellings(codes, labels)
        column = Column(self.sample, name, codes, labels, is_declared_category=is_category)
        if dtype.is_float() or is_category:
            _refuse_rounded_labels(column, np.float32 if dtype == nw.Float32 else np.float64)
        return column

    def _series(self, name: Any) -> Any:
        """Return a column of pandas or of narwhals."""
        count = self.names.count(name)
        if not count:
            raise ValueError(f"The {self.sample} sample has no column {name!r}. {self._hint(name)}")
        if count > 1:
            raise ValueError(
                f"The {self.sample} sample has {count} columns named {name!r}; rename all but one."
            )
        frame = self._frame
        return frame[name] if isinstance(frame, pd.DataFrame) else frame.get_column(name)

    def _hint(self, name: Hashable) -> str:
        if isinstance(self._frame, pd.DataFrame) and name in self._frame.index.names:
            return "It is in the index; call reset_index() first."
        spellings = {str(found).casefold(): found for found in self.names}
        if nearest := get_close_matches(str(name).casefold(), spellings, n=1, cutoff=0.5):
            return f"Did you mean {spellings[nearest[0]]!r}?"
        return f"Its columns are {quote(self.names, limit=12) or 'none'}."


def _refuse_rounded_labels(column: Column, precision: type[np.floating[Any]]) -> None:
    """Refuse labels that are floats too large to hold every integer, so that some have merged."""
    limit = 2.0 ** (np.finfo(precision).nmant + 1)
    if any(isinstance(at, float) and limit <= abs(at) < np.inf for at in column.labels or ()):
        raise column.error(
            f"holds labels as floats above {limit:.3g}, where different integers round to one "
            "float. A missing value does that to integers: read the column as text or as Int64."
        )


def _factorize(series: nw.Series[Any]) -> tuple[Any, list[Any]]:
    """Return each row's code, −1 if it is missing, and the labels in order of appearance."""
    is_pandas = series.implementation.is_pandas()
    if is_pandas or (series.dtype in (nw.Int32, nw.Int64) and not series.null_count()):
        codes, labels = pd.factorize(series.to_native() if is_pandas else series.to_numpy())
        return codes, labels.tolist()
    if series.dtype.is_nested() or series.dtype == nw.Object:
        raise TypeError
    # The frame's own library matches the rows, since NumPy would make an object of each text.
    found = series.unique(maintain_order=True).to_list()
    numbers, labels = pd.factorize(np.array(found, dtype=object))
    codes = series.replace_strict(found, numbers.tolist(), return_dtype=nw.Int64)
    return codes.fill_null(-1).to_numpy(), labels.tolist()
