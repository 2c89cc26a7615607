"""The records as a DataFrame."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from repairkit.evaluation.results.records import Record, Records

RATIO = "learning_ratio"
_FRAME_COLUMNS = (
    f"pipeline target status {RATIO} {RATIO}_se in_bounds assessed_by draws error".split()
)
#: A figure also appears beside these, in comparisons and rankings.
_OTHER_COLUMNS = {"baseline", "difference", "ratio", "same_target", "note"}
_OTHER_COLUMNS |= {"contest", "rank", "feasible", "row", "estimator"}


def to_frame(records: Records) -> pd.DataFrame:
    """Return the tidy table."""
    rows = records.rows
    columns = key_columns(records.keys, rows)
    columns["target"] = [row.target for row in rows]
    columns["status"] = [row.outcome.status for row in rows]
    columns |= records.figures()
    if any(row.eta for row in rows):
        eta = columns["eta"] = np.array([row.eta or np.nan for row in rows])
        for end in "", "_se":
            columns[RATIO + end] = columns[records.layout.named("learning") + end] / eta
    columns["in_bounds"] = np.array([row.in_bounds for row in rows])
    if any(methods := [row.outcome.assessed_by for row in rows]):
        columns["assessed_by"] = [method or np.nan for method in methods]
    columns["draws"] = np.array([row.outcome.draws for row in rows])
    columns["error"] = pd.Series([row.outcome.error for row in rows], dtype=object)
    return pd.DataFrame(columns | _as_text(columns, len(rows)))


def _as_text(columns: dict[str, Any], size: int) -> dict[str, Any]:
    """Convert all the lists of text in one go, since pandas takes long to start on each."""
    names = [name for name, column in columns.items() if isinstance(column, list)]
    joined = pd.Index([text for name in names for text in columns[name]]).array
    return {name: joined[at * size : (at + 1) * size] for at, name in enumerate(names)}


def key_columns(keys: Sequence[str], rows: Sequence[Record]) -> dict[str, Any]:
    """Return the pipeline's name and some grid keys of some rows."""
    columns = {key: _column([row.values.get(key, np.nan) for row in rows]) for key in keys}
    return {"pipeline": [row.name for row in rows], **columns}


def _column(values: list[Any]) -> Any:
    """Return an array that holds every value exactly: counts past int64 stay Python integers."""
    kinds = set(map(type, values))
    if str in kinds and all(type(value) is str or value != value for value in values):
        return values
    limit = 2**63 if kinds == {int} else 2**53
    is_exact = int not in kinds or all(abs(at) < limit for at in values if type(at) is int)
    is_numeric = kinds == {bool} or (kinds <= {int, float} and is_exact)
    # pandas takes an array several times faster than a Series, which it must align.
    return np.array(values) if is_numeric else pd.Series(values, dtype=object)


def check_column_names(keys: Sequence[str], figures: Sequence[str]) -> None:
    """Refuse a metric or a grid key whose column would hide another."""
    names = [*_FRAME_COLUMNS, *{*keys, "eta"}, *figures, *(f"{name}_se" for name in figures)]
    (name, uses), *_ = Counter([*names, *_OTHER_COLUMNS.intersection(figures)]).most_common(1)
    if uses > 1:
        raise ValueError(
            f"Each metric and grid key needs a column of its own; got {name!r}, which is taken."
        )
