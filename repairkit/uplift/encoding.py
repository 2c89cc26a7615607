"""A user's X, with its categories and missing values, as numbers of about unit size."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse

from repairkit.tables.reading.column import Column, quote
from repairkit.tables.reading.frames import FrameReader
from repairkit.uplift.features import Rows, evenly_spaced
from repairkit.validation import Array

#: Numbers are clipped to the range that was seen, so a correction stays level where the experiment
#: has no rows. That range leaves out strays, which lie so many widths past a bulk that lacks this
#: share at each end. Clipping at the bulk itself left ten times the error on lognormal columns.
_REACH, _TAIL = 5.0, 0.005
#: A level, or a missing value, gets an indicator if it has so many rows and is among the commonest.
_LEAST_LEVEL_ROWS, _MOST_LEVELS = 5, 100
#: The work grows with the cube of the number of encoded columns.
_MOST_COLUMNS = 1000
_QUANTILE_ROWS = 20_000


class Covariates:
    """X as a frame's columns, or as an array's, which are called x0, x1 and so on.

    A frame leaves out the columns that the frame ``like`` lacks, unless that is all of them.
    """

    def __init__(self, X: Any, sample: str, like: Self | None = None) -> None:
        self.is_frame = isinstance(X, pd.DataFrame) or nw.dependencies.is_into_dataframe(X)
        if not self.is_frame:
            if sparse.issparse(X) or np.ndim(X) != 2:
                raise ValueError(
                    f"X of the {sample} sample must be a frame, or a dense array with one row for "
                    f"each person; got {type(X).__name__} of shape {np.shape(X)}."
                )
            X = pd.DataFrame(X, copy=False).add_prefix("x")
        self.n_rows = len(X)
        if isinstance(X, pd.DataFrame) and not X.columns.is_unique:
            repeated = X.columns[X.columns.duplicated()].unique().tolist()
            raise ValueError(f"X of the {sample} sample repeats the names {quote(repeated)}.")
        self.reader = FrameReader(X, sample)
        self.names = self.reader.names
        if like is not None and self.is_frame and like.is_frame:
            self.names = [name for name in self.names if name in like.names] or self.names

    @cached_property
    def columns(self) -> list[Column]:
        """Every column, as numbers or as labels."""
        return [self.reader.read(name) for name in self.names]


@dataclass(frozen=True)
class _Number:
    source: Hashable
    low: float
    high: float
    centre: float
    scale: float

    def encode(self, column: Column) -> Array:
        values = (
            np.clip(column.values, self.low, self.high, dtype=float) - self.centre
        ) / self.scale
        return np.where(np.isnan(values), 0.0, values)

    def describe(self, threshold: float, is_above: bool) -> str:
        side = "above" if is_above else "below"
        return f"{self.source!r} is {side} {self.centre + self.scale * threshold:.4g}"


@dataclass(frozen=True)
class _Indicator:
    """One level, or a missing value if the key is None. A rare one is not scaled up."""

    source: Hashable
    key: str | None
    label: str
    share: float

    def encode(self, column: Column) -> Array:
        if column.labels is None:
            return np.asarray(2 * (np.isnan(column.values) - self.share))
        # Code −1 picks the last entry.
        is_level = np.array([key == self.key for key in [*column.keys, None]])
        return np.asarray(2 * (is_level[column.values] - self.share))

    def describe(self, threshold: float, is_above: bool) -> str:
        return f"{self.source!r} is {'' if is_above else 'not '}{self.label}"


class Encoding:
    """Learns how to encode one X, and encodes any other with the same columns.

    A missing number becomes the mean, with an indicator. A level that is rare or new has none.
    """

    def __init__(self, covariates: Covariates) -> None:
        columns = covariates.columns
        self.names, self.is_frame = covariates.names, covariates.is_frame
        self._labelled = {column.name for column in columns if column.labels is not None}
        sample = evenly_spaced(covariates.n_rows, _QUANTILE_ROWS)
        self._parts: list[_Number | _Indicator] = []
        for column in columns:
            self._parts += _number(column, sample)
            self._parts += _indicators(column)
        if len(self._parts) > _MOST_COLUMNS:
            raise ValueError(
                f"X has {len(self._parts):,} columns once its categories are spelled out, and the "
                f"limit is {_MOST_COLUMNS:,}. Pass fewer, and a function that adds the rest."
            )

    @property
    def sources(self) -> tuple[Hashable, ...]:
        """The column of X that each encoded column comes from."""
        return tuple(part.source for part in self._parts)

    def __call__(self, covariates: Covariates) -> Array:
        """Return an array of shape (columns, rows). Two frames are matched by name."""
        reader, names = covariates.reader, self.names
        if not (self.is_frame and covariates.is_frame):
            if len(reader.names) != len(names):
                raise ValueError(
                    f"X of the {reader.sample} sample has {len(reader.names)} columns, where "
                    f"{len(names)} are expected ({quote(names)})."
                )
            names = reader.names
        found = dict(zip(self.names, names, strict=True))
        columns = {at: self._read(reader, at, found[at]) for at in dict.fromkeys(self.sources)}
        encoded = np.empty((len(self._parts), covariates.n_rows))
        for row, part in zip(encoded, self._parts, strict=True):
            row[:] = part.encode(columns[part.source])
        return encoded

    def describe(self, column: int, threshold: float, is_above: bool) -> str:
        """Return in X's terms that an encoded column is above a threshold, or is not."""
        return self._parts[column].describe(threshold, is_above)

    def as_table(self, rows: Array) -> Any:
        """Return encoded rows, with the old model's effect last, as a frame if X was one."""
        if not self.is_frame:
            return rows
        # Labels stay out of the names, since LightGBM refuses some punctuation.
        names = [
            f"{part.source}#{at}" if isinstance(part, _Indicator) else str(part.source)
            for at, part in enumerate(self._parts)
        ]
        return pd.DataFrame(rows, columns=[*names, "(old model)"], copy=False)

    def _read(self, reader: FrameReader, source: Hashable, name: Hashable) -> Column:
        if source in self._labelled:
            return reader.read_labels(name)
        column = reader.read(name).as_numbers()
        if column.labels is not None:
            raise column.error(
                f"must hold numbers, as it did at first; got {quote(column.labels)}."
            )
        return column


def _indicators(column: Column) -> list[_Indicator]:
    rows = len(column.values)
    if column.labels is None:
        levels, counts = [], np.array([np.isnan(column.values).sum()])
    else:
        levels = list(zip(column.keys, map(repr, column.labels), strict=True))
        counts = np.bincount(column.values + 1, minlength=len(levels) + 1)
    options = [(None, "missing"), *levels]
    common = np.flatnonzero((counts >= _LEAST_LEVEL_ROWS) & (counts < rows))
    ranked = sorted(common, key=lambda at: (-counts[at], str(options[at][0])))[:_MOST_LEVELS]
    if len(ranked) == 2 and counts[ranked].sum() == rows:
        ranked.pop(0)
    return [_Indicator(column.name, *options[at], counts[at] / rows) for at in ranked]


def _number(column: Column, sample: Rows) -> list[_Number]:
    """Return how to scale a column, or nothing if it has labels or is almost constant."""
    values = column.values[sample].astype(float)
    values = values[np.isfinite(values)]
    if column.labels is not None or not len(values):
        return []
    low, high = np.quantile(values, [_TAIL, 1 - _TAIL], method="nearest")
    if low == high:
        return []
    is_flag = np.all((values <= low) | (values >= high))
    reach = 0.0 if is_flag else _REACH * (high - low)
    near = values[(low - reach <= values) & (values <= high + reach)]
    low, high = near.min(), near.max()
    values = values.clip(low, high)
    scale = (high - low) / 2 if is_flag else values.std()
    return [_Number(column.name, low, high, values.mean(), scale)]
