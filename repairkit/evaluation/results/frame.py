"""The records as a DataFrame."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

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
    columns["target"] = _column([row.target for row in rows])
    columns["status"] = _column([row.outcome.status for row in rows])
    columns |= records.figures()
    if any(row.eta for row in rows):
        eta = columns["eta"] = np.array([row.eta or np.nan for row in rows])
        for end in "", "_se":
            columns[RATIO + end] = columns[records.layout.named("learning") + end] / eta
    columns["in_bounds"] = np.array([row.in_bounds for row in rows])
    if any(methods := [row.outcome.assessed_by for row in rows]):
        columns["assessed_by"] = _column([method or np.nan for method in methods])
    columns["draws"] = np.array([row.outcome.draws for row in rows])
    columns["error"] = np.array([row.outcome.error for row in rows], dtype=object)
    return _assemble(columns, len(rows))


def _assemble(columns: dict[str, Any], length: int) -> pd.DataFrame:
    """Join typed columns. DataFrame would check each, which takes as long as a quick risk."""
    by_dtype, blocks = defaultdict(list), []
    arrays = list(columns.values())
    for position, values in enumerate(arrays):
        if isinstance(values, np.ndarray):
            by_dtype[values.dtype].append(position)
        else:
            blocks.append((values, np.array([position])))
    for positions in by_dtype.values():
        blocks.append((np.array([arrays[at] for at in positions]), np.array(positions)))
    return create_dataframe_from_blocks(
        blocks, pd.RangeIndex(length), _texts(*columns).copy(deep=True)
    )


def key_columns(keys: Sequence[str], rows: Sequence[Record]) -> dict[str, Any]:
    """Return the pipeline's name and some grid keys of some rows."""
    columns = {key: _column([row.values.get(key, np.nan) for row in rows]) for key in keys}
    return {"pipeline": _column([row.name for row in rows]), **columns}


def _column(values: list[Any]) -> Any:
    """Return an array that holds every value exactly: counts past int64 stay Python integers."""
    kinds = set(map(type, values))
    if kinds == {str} and len(values) == 1:
        return _texts(*values).array.copy()
    if str in kinds and all(type(value) is str or value != value for value in values):
        return pd.array(values, dtype="str")
    limit = 2**63 if kinds == {int} else 2**53
    is_exact = int not in kinds or all(abs(at) < limit for at in values if type(at) is int)
    is_numeric = kinds == {bool} or (kinds <= {int, float} and is_exact)
    return np.array(values, dtype=None if is_numeric else object)


@lru_cache(maxsize=256)
def _texts(*texts: str) -> pd.Index:
    """Return a few texts that recur from run to run, which are far quicker to copy than to read."""
    return pd.Index(texts, dtype="str")


def check_column_names(keys: Sequence[str], figures: Sequence[str]) -> None:
    """Refuse a metric or a grid key whose column would hide another."""
    names = [*_FRAME_COLUMNS, *{*keys, "eta"}, *figures, *(f"{name}_se" for name in figures)]
    (name, uses), *_ = Counter([*names, *_OTHER_COLUMNS.intersection(figures)]).most_common(1)
    if uses > 1:
        raise ValueError(
            f"Each metric and grid key needs a column of its own; got {name!r}, which is taken."
        )
