"""Numbers about several effects, put in one order by their labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from repairkit.validation import Array, check_numbers

#: A message names this many labels, and counts the rest.
_MOST_NAMED = 5
_ALL = slice(None)


def name_some(labels: Any) -> str:
    """Return the first few labels, as a message lists them."""
    named = ", ".join(map(repr, pd.Index(labels)[:_MOST_NAMED].tolist()))
    rest = len(labels) - _MOST_NAMED
    return f"{named} and {rest:,} more" if rest > 0 else named


def labels_of(name: str, values: Any) -> pd.Index | None:
    """Return the labels of a Series, a DataFrame or a dict, and None for anything else."""
    if isinstance(values, Mapping):
        return pd.Index(list(values))
    if not isinstance(values, pd.Series | pd.DataFrame):
        return None
    if values.index.has_duplicates:
        repeated = values.index[values.index.duplicated()].unique()
        raise ValueError(
            f"{name} must have one entry for each label; {name_some(repeated)} repeat."
        )
    return values.index


def positions_in(labels: pd.Index, name: str, own: pd.Index) -> Any:
    """Return where each of ``own`` stands among the effects' labels."""
    positions = labels.get_indexer(own) if own.nlevels == labels.nlevels else np.full(len(own), -1)
    if np.any(positions < 0):
        raise ValueError(
            f"The labels do not match: {name} has {name_some(own[positions < 0])}, which the "
            f"effects do not. They are {name_some(labels)}."
        )
    return positions


def align(name: str, values: Any, labels: pd.Index, order: pd.Index | None = None) -> Array:
    """Return one number for each label, with NaN where there is none.

    One number serves every effect. A list without labels is taken to be in ``order``, which is by
    default that of ``labels``.
    """
    own = labels_of(name, values)
    numbers = _as_numbers(name, list(values.values()) if isinstance(values, Mapping) else values)
    if numbers.shape[1:] == (1,):
        numbers = numbers[:, 0]
    if not numbers.ndim:
        return np.full(len(labels), numbers)
    if own is None:
        own = labels if order is None else order
    if numbers.shape != (len(own),):
        raise ValueError(
            f"{name} must hold one number for each of {len(own):,} effects; got shape "
            f"{numbers.shape}."
        )
    aligned = np.full(len(labels), np.nan)
    aligned[positions_in(labels, name, own)] = numbers
    return aligned


def align_whole(name: str, values: Any, labels: pd.Index, kept: Any = _ALL) -> Array:
    """Return one number for each label that is kept, and refuse values that leave one out."""
    aligned: Array = align(name, values, labels)[kept]
    require_present(name, np.isnan(aligned), labels[kept])
    return aligned


def align_matrix(name: str, values: Any, labels: pd.Index, order: pd.Index) -> Array:
    """Return a square matrix in the order of the labels, with NaN where it has no entry."""
    numbers = _as_numbers(name, values)
    rows, columns = (values.index, values.columns) if hasattr(values, "loc") else (order, order)
    if numbers.shape != (len(rows), len(rows)) or rows.has_duplicates or columns.has_duplicates:
        raise ValueError(
            f"{name} must have one row and one column for each of {len(order):,} effects; got "
            f"shape {numbers.shape}."
        )
    aligned = np.full((len(labels), len(labels)), np.nan)
    aligned[np.ix_(positions_in(labels, name, rows), positions_in(labels, name, columns))] = numbers
    return aligned


def align_features(values: Any, labels: pd.Index, kept: Any = _ALL) -> pd.DataFrame:
    """Return a row of numbers for each label that is kept.

    Text becomes a column for each level, a date its distance from the first, and a missing number
    the mean.
    """
    if isinstance(values, Mapping):
        values = pd.DataFrame.from_dict(values, orient="index")
    frame = pd.DataFrame(values).infer_objects()
    if isinstance(values, pd.Series | pd.DataFrame):
        positions_in(labels, "features", labels_of("features", frame))
    elif len(frame) == len(labels):
        frame = frame.set_axis(labels)
    else:
        raise ValueError(
            f"features must have a row for each of {len(labels):,} effects; got {len(frame):,}."
        )
    require_present("features", ~labels[kept].isin(frame.index), labels[kept])
    frame = frame.reindex(labels[kept])
    times = frame.select_dtypes(["datetime", "datetimetz", "timedelta"])
    for name, column in times.items():
        frame[name] = (column - column.min()).dt.total_seconds()
    numbers = pd.get_dummies(frame, prefix_sep="=").astype(float)
    return numbers.fillna(numbers.mean()).fillna(0.0)


def require_present(name: str, is_missing: Any, labels: pd.Index) -> None:
    """Refuse missing entries, by their labels."""
    if is_missing.any():
        raise ValueError(
            f"{name} has no value for {name_some(labels[is_missing])}: it is missing, or the "
            "labels do not match."
        )


def _as_numbers(name: str, values: Any) -> Array:
    given = np.asarray(values)
    is_missing = np.asarray(pd.isna(given))
    numbers = np.full(given.shape, np.nan)
    numbers[~is_missing] = check_numbers(name, given[~is_missing], or_infinite=True)
    return numbers
