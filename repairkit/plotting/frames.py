"""The tables that displays read."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from repairkit.evaluation import Results
from repairkit.validation import check_choice


def check_frame(name: str, frame: Any, required: Iterable[str]) -> pd.DataFrame:
    """Return a table with a fresh index, if it has rows and the required columns."""
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"{name} must be a table of results; got {type(frame).__name__}.")
    missing = [column for column in required if column not in frame]
    if missing:
        raise ValueError(f"{name} must have the columns {missing}; got {list(frame.columns)}.")
    if frame.empty:
        raise ValueError(f"{name} must have at least one row; got none.")
    return frame.reset_index(drop=True)


def results_frame(results: Any, **chosen: str) -> pd.DataFrame:
    """Return the frame of `Results`, or a part of one, if it has the columns that were chosen."""
    given = results.frame if isinstance(results, Results) else results
    frame = check_frame("results", given, ["pipeline", "target"])
    for name, column in chosen.items():
        check_choice(name, column, frame.columns)
    return frame


def grid_keys(frame: pd.DataFrame) -> list[str]:
    """Return the grid keys, which stand between the pipeline and the target."""
    columns = list(frame.columns)
    return columns[columns.index("pipeline") + 1 : columns.index("target")]


def is_numeric(values: pd.Series) -> bool:
    """Return whether a column holds numbers. Counts past int64 are kept as objects."""
    kind = pd.api.types.infer_dtype(values.dropna())
    return kind in ("integer", "floating", "mixed-integer-float")


def levels(values: pd.Series) -> tuple[Any, list[Any]]:
    """Return each row's position among the distinct values, and those values: sorted if numbers."""
    positions, distinct = pd.factorize(values, sort=is_numeric(values), use_na_sentinel=False)
    return positions, distinct.tolist()
