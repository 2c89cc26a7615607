"""Paired differences and ratios between pipelines."""

import math
from collections import defaultdict
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from repairkit.evaluation.grid import is_part_key
from repairkit.evaluation.outcome import paired_names
from repairkit.evaluation.table import Record, Table, column
from repairkit.risk.result import standard_error
from repairkit.validation import check_choice


def compare(table: Table, baseline: str, figure: str, chosen: dict[str, Any]) -> pd.DataFrame:
    """Set each row beside the baseline's rows of the same cell. See `Results.compare`."""
    check_choice("baseline", baseline, dict.fromkeys(row.name for row in table.records))
    check_choice("figure", figure, paired_names(table.figures))
    pairs = _pairs(table, baseline, chosen)
    if not pairs:
        raise ValueError(
            f"No other row shares a cell with the baseline {baseline!r}. To compare the settings "
            f"of one pipeline, name one, as in compare({baseline!r}, learner__gate=True)."
        )
    positions = [position for position, _ in pairs]
    rows, bases = [table.records[at] for at in positions], [base for _, base in pairs]
    columns: dict[str, Any] = {"target": [row.target for row in rows], "baseline": baseline}
    for key in filter(is_part_key, table.keys):
        if any(key in base.values for base in bases):
            columns[f"baseline_{key}"] = column([base.values.get(key, np.nan) for base in bases])
    at = paired_names(table.figures).index(figure)
    contrasts = [_contrast(row, base, at) for row, base in zip(rows, bases, strict=True)]
    names = (figure, f"baseline_{figure}", "difference", "difference_se", "ratio", "ratio_se")
    columns.update(zip(names, np.transpose(contrasts), strict=True))
    notes = [_target_note(row, base) for row, base in zip(rows, bases, strict=True)]
    columns["same_target"] = [not note for note in notes]
    columns["note"] = notes
    keys = {
        f"grid_{key}" if key in columns else key: values
        for key, values in table.key_columns(rows).items()
    }
    return pd.DataFrame(keys | columns).set_axis(positions)


def _pairs(table: Table, baseline: str, chosen: dict[str, Any]) -> list[tuple[int, Record]]:
    own = [row for row in table.records if row.name == baseline]
    for key, value in chosen.items():
        check_choice("A baseline's key", key, dict.fromkeys(k for row in own for k in row.params))
        check_choice(key, value, dict.fromkeys(row.values[key] for row in own if key in row.values))

    def is_baseline(row: Record) -> bool:
        return row.name == baseline and chosen.items() <= row.values.items()

    bases = defaultdict(list)
    for row in filter(is_baseline, own):
        bases[_cell(row)].append(row)
    return [
        (position, base)
        for position, row in enumerate(table.records)
        if not is_baseline(row)
        for base in bases[_cell(row)]
        if all(key in chosen or row.values.get(key, at) == at for key, at in base.params.items())
    ]


def _cell(row: Record) -> Hashable:
    return row.scenario, frozenset(item for item in row.values.items() if not is_part_key(item[0]))


def _contrast(row: Record, base: Record, at: int) -> tuple[float, ...]:
    """Return the two figures, their difference and its error, and their ratio and its error."""
    ours, theirs = (
        np.full(2, np.nan) if each.outcome.replicates is None else each.outcome.replicates[at]
        for each in (row, base)
    )
    value, base_value = float(ours.mean()), float(theirs.mean())

    def error(weight: float) -> float:
        """Return the standard error of ours − weight × theirs."""
        if len(ours) == len(theirs):
            return float(standard_error(ours - weight * theirs))
        # One was integrated and one sampled, so their policies and their seeds differ.
        return math.hypot(standard_error(ours), weight * standard_error(theirs))

    with np.errstate(all="ignore"):
        ratio = float(np.divide(value, base_value))
        ratio_se = float(np.divide(error(ratio), abs(base_value)))
        return value, base_value, value - base_value, error(1.0), ratio, ratio_se


def _target_note(row: Record, base: Record) -> str:
    if (row.target, row.power) != (base.target, base.power):
        return "different targets"
    if row.target == "gain" and row.learner != base.learner:
        return "different learners or policies, so different gains"
    return ""
