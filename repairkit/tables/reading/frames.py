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
        dtype = series.dtype
        if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
            return Column(self.sample, name, series.values, is_integer=dtype.kind in "iu")
        series = _wrapped(series)
        dtype = series.dtype
        if isinstance(series, pd.Series) or not (dtype.is_numeric() or dtype.is_boolean()):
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
        return self._labels(name, _wrapped(self._series(name)))

    def _labels(self, name: Hashable, series: Any) -> Column:
        try:
            codes, labels = _factorize(series)
        except (TypeError, NotImplementedError):
            raise Column(self.sample, name, np.empty(0)).error(
                "holds lists or other compound values; it needs one number or label in each row."
            ) from None
        dtype = series.dtype
        is_category = isinstance(dtype, pd.CategoricalDtype | nw.Categorical | nw.Enum)
        codes, labels = merge_spellings(codes, labels)
        column = Column(self.sample, name, codes, labels, is_declared_category=is_category)
        if is_category or isinstance(dtype, nw.Float32 | nw.Float64):
            is_narrow = isinstance(dtype, nw.Float32)
            _refuse_rounded_labels(column, np.float32 if is_narrow else np.float64)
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


def _wrapped(series: Any) -> Any:
    """Return a column of narwhals, unless it is one of pandas that plainly holds labels."""
    holds_labels = pd.StringDtype | pd.CategoricalDtype | np.dtypes.ObjectDType
    if isinstance(series.dtype, holds_labels):
        return series
    return nw.from_native(series, series_only=True)


def _refuse_rounded_labels(column: Column, precision: type[np.floating[Any]]) -> None:
    """Refuse labels that are floats too large to hold every integer, so that some have merged."""
    limit = 2.0 ** (np.finfo(precision).nmant + 1)
    if any(isinstance(at, float) and limit <= abs(at) < np.inf for at in column.labels or ()):
        raise column.error(
            f"holds labels as floats above {limit:.3g}, where different integers round to one "
            "float. A missing value does that to integers: read the column as text or as Int64."
        )


def _factorize(series: Any) -> tuple[Any, list[Any]]:
    """Return each row's code, −1 if it is missing, and the labels in order of appearance."""
    native = nw.to_native(series, pass_through=True)
    if isinstance(native, pd.Series):
        codes, labels = pd.factorize(native)
        return codes, labels.tolist()
    if series.dtype.is_nested() or series.dtype == nw.Object:
        raise TypeError
    # The frame's own library matches the rows, since NumPy would make an object of each text.
    if series.implementation.is_polars():
        # Replacing values there starts a query, which takes a millisecond however few they are.
        codes, hashes = pd.factorize(native.hash().to_numpy())
        firsts = np.empty(len(hashes), dtype=np.intp)
        firsts[codes[::-1]] = np.arange(len(codes))[::-1]
        found = native.gather(firsts).to_list()
    elif series.null_count() == len(series):
        return np.full(len(series), -1), []
    else:
        found = series.unique(maintain_order=True).to_list()
        codes = series.replace_strict(found, range(len(found)), return_dtype=nw.Int64).to_numpy()
    numbers, labels = pd.factorize(np.array(found, dtype=object))
    return numbers[codes], labels.tolist()
