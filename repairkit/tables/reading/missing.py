"""Finding missing and infinite values, and refusing or dropping them."""

import numpy as np
from numpy.typing import NDArray

from repairkit.tables.reading.column import Column, count_of

#: Rows scanned at a time, so that they stay in the processor's cache.
_SCAN_ROWS = 16384
#: Fourth powers of the outcome, in units of the dose, must neither overflow nor vanish.
_SMALLEST, _LARGEST = 1e-35, 1e35
#: A loss of rows follows the dose from this many standard errors.
_UNEVEN_Z = 3.0


def complete_rows(
    columns: list[Column], *, drop: bool
) -> tuple[NDArray[np.bool_] | None, str | None]:
    """Return which rows to keep and a note on the others, or two Nones if all are complete."""
    incomplete: list[NDArray[np.bool_]] = []
    findings = {}
    for column in _suspects(columns):
        values = column.values
        if column.labels is None:
            flaws = {"missing value": np.isnan(values), "infinite value": np.isinf(values)}
            _refuse_extreme_size(column)
        else:
            flaws = {"missing value": values < 0}
        counts = [count_of(int(bad.sum()), noun) for noun, bad in flaws.items() if bad.any()]
        if counts:
            findings[column.name] = f"column {column.name!r} has {' and '.join(counts)}"
            incomplete += flaws.values()
    if not findings:
        return None, None
    kept = ~np.logical_or.reduce(incomplete)
    sample, found = columns[0].sample, "; ".join(findings.values())
    share = f"{kept.size - int(kept.sum()):,} of {count_of(kept.size, 'row')}"
    if not drop:
        raise ValueError(
            f"In the {sample} sample, {found}. Fill them in, or pass missing='drop' to leave out "
            f"{share}."
        )
    return kept, f"Dropped {share} from the {sample} sample: {found}."


def uneven_loss(dose: Column, kept: NDArray[np.bool_]) -> str:
    """Return a sentence if an experiment's rows were lost more often at some doses than others."""
    is_known = np.isfinite(dose.values) if dose.labels is None else dose.values >= 0
    doses, kept = dose.values[is_known].astype(float), kept[is_known]
    if kept.all() or not kept.any():
        return ""
    doses -= doses.mean()
    if doses[kept].sum() ** 2 <= _UNEVEN_Z**2 * kept.var() * (doses @ doses):
        return ""
    return (
        f" The loss follows {dose.name!r} by more than chance, so the rows that are left may not "
        "be a fair experiment."
    )


def _refuse_extreme_size(column: Column) -> None:
    size = float(np.abs(column.values).max(initial=0, where=np.isfinite(column.values)))
    if size > _LARGEST:
        raise column.error(f"holds numbers above {_LARGEST:g} in size; rescale it.")
    if 0 < size < _SMALLEST:
        raise column.error(f"holds only numbers below {_SMALLEST:g} in size; rescale it.")


def _suspects(columns: list[Column]) -> list[Column]:
    """Return the columns that need a closer look, from one pass that allocates nothing."""
    floats = [column for column in columns if column.values.dtype.kind == "f"]
    energies = dict.fromkeys(floats, 0.0)
    with np.errstate(over="ignore", invalid="ignore"):
        # Rows are the outer loop, since a frame may be stored row by row.
        for start in range(0, len(columns[0].values), _SCAN_ROWS):
            for column in floats:
                part = column.values[start : start + _SCAN_ROWS]
                energies[column] += float(part @ part)
    least = len(columns[0].values) * _SMALLEST**2
    return [
        column
        for column in columns
        if column.labels is not None or not least <= energies.get(column, 1.0) < _LARGEST**2
    ]
