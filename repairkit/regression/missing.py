"""Finding missing and infinite values, and refusing or dropping them."""

import math

import numpy as np
from numpy.typing import NDArray

from repairkit.regression.column import Column, count_of

_SCAN_ROWS = 16384
#: Fourth powers of the outcome must stay finite.
_LARGEST = 1e60


def complete_rows(
    columns: list[Column], *, drop: bool
) -> tuple[NDArray[np.bool_] | None, str | None]:
    """Return which rows to keep and a note on the others, or two Nones if all are complete."""
    keep, findings = np.True_, {}
    for column in _suspects(columns):
        values = column.values
        if column.labels is None:
            flaws = {"missing value": np.isnan(values), "infinite value": np.isinf(values)}
            if (np.isfinite(values) & (np.abs(values) > np.float64(_LARGEST))).any():
                raise column.error(f"holds numbers above {_LARGEST:g} in size; rescale it.")
        else:
            flaws = {"missing value": values < 0}
        counts = [count_of(int(bad.sum()), noun) for noun, bad in flaws.items() if bad.any()]
        if counts:
            findings[column.name] = f"column {column.name!r} has {' and '.join(counts)}"
            keep = keep & ~np.logical_or.reduce(list(flaws.values()))
    if not findings:
        return None, None
    kept = np.asarray(keep)
    sample, found = columns[0].sample, "; ".join(findings.values())
    share = f"{kept.size - int(kept.sum()):,} of {count_of(kept.size, 'row')}"
    if not drop:
        raise ValueError(
            f"In the {sample} sample, {found}. Fill them in, or pass missing='drop' to leave out "
            f"{share}."
        )
    return kept, f"Dropped {share} from the {sample} sample: {found}."


def _suspects(columns: list[Column]) -> list[Column]:
    """Return the columns that need a closer look, from one pass that allocates nothing."""
    floats = [column for column in columns if column.values.dtype.kind == "f"]
    flagged = {column for column in columns if column.labels is not None}
    with np.errstate(over="ignore", invalid="ignore"):
        # Rows are the outer loop, since a frame may be stored row by row.
        for start in range(0, len(columns[0].values), _SCAN_ROWS):
            for column in floats:
                part = column.values[start : start + _SCAN_ROWS]
                if not math.sqrt(part @ part) < _LARGEST:
                    flagged.add(column)
    return [column for column in columns if column in flagged]
