"""Paired differences and ratios between pipelines."""

import math
from collections import defaultdict
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from repairkit.evaluation.execution.outcome import RANKED, STATUSES
from repairkit.evaluation.results.frame import key_columns
from repairkit.evaluation.results.records import Record, Records
from repairkit.risk.result import standard_error
from repairkit.validation import check_choice


def compare(records: Records, baseline: str, figure: str, chosen: dict[str, Any]) -> pd.DataFrame:
    """Set each row beside the baseline's rows of the same cell. See `Results.compare`."""
    check_choice("baseline", baseline, dict.fromkeys(row.name for row in records.rows))
    check_choice("figure", figure, records.layout.paired)
    pairs = _pairs(records.rows, baseline, chosen)
    if not pairs:
        raise ValueError(
            f"No other row shares a cell with the baseline {baseline!r}. To compare the settings "
            f"of one pipeline, name one, as in compare({baseline!r}, learner__gate=True)."
        )
    positions, rows, bases = zip(*pairs, strict=True)
    columns: dict[str, Any] = {"target": [row.target for row in rows], "baseline": baseline}
    base_keys = {key for base in bases for key in base.params}
    for key, values in key_columns(records.keys, bases).items():
        if key in base_keys:
            columns[f"baseline_{key}"] = values
    at = records.layout.paired.index(figure)
    contrasts = np.transpose([_contrast(row, base, at) for _, row, base in pairs])
    names = (figure, f"baseline_{figure}", "difference", "difference_se", "ratio", "ratio_se")
    columns.update(zip(names, contrasts, strict=True))
    statuses = ((row.outcome.status, base.outcome.status) for _, row, base in pairs)
    columns["status"] = [min(both, key=STATUSES.index) for both in statuses]
    notes = [_target_note(row, base) for _, row, base in pairs]
    columns.update(same_target=[not note for note in notes], note=notes)
    keys = key_columns(records.keys, rows)
    keys = {f"grid_{key}" if key in columns else key: keys[key] for key in keys}
    return pd.DataFrame(keys | columns).set_axis(list(positions))


def _pairs(
    rows: list[Record], baseline: str, chosen: dict[str, Any]
) -> list[tuple[int, Record, Record]]:
    own = [row for row in rows if row.name == baseline]
    for key, value in chosen.items():
        check_choice("A baseline's key", key, dict.fromkeys(k for row in own for k in row.params))
        check_choice(key, value, dict.fromkeys(row.values[key] for row in own if key in row.values))
    bases, others = defaultdict(list), []
    for position, row in enumerate(rows):
        if row.name == baseline and chosen.items() <= row.values.items():
            bases[_cell(row)].append(row)
        else:
            others.append((position, row))
    return [
        (position, row, base)
        for position, row in others
        for base in bases[_cell(row)]
        if all(key in chosen or row.values.get(key, at) == at for key, at in base.params.items())
    ]


def _cell(row: Record) -> Hashable:
    return frozenset(row.values.items() - row.params.items())


def _contrast(row: Record, base: Record, at: int) -> tuple[float, ...]:
    """Return the two figures, their difference and its error, and their ratio and its error."""
    ours, theirs = (
        each.replicates[at]
        if each.replicates is not None and each.status in RANKED
        else np.full(2, np.nan)
        for each in (row.outcome, base.outcome)
    )

    def error(weight: float) -> float:
        """Return the standard error of ours − weight × theirs."""
        if len(ours) == len(theirs):
            return float(standard_error(ours - weight * theirs))
        # One was integrated and one sampled, so they share no draws.
        return math.hypot(standard_error(ours), weight * standard_error(theirs))

    with np.errstate(all="ignore"):
        value, base_value = ours.mean(), theirs.mean()
        ratio = value / base_value
        ratio_se = error(ratio) / abs(base_value)
        return value, base_value, value - base_value, error(1.0), ratio, ratio_se


def _target_note(row: Record, base: Record) -> str:
    if (row.target, row.power) != (base.target, base.power):
        return "different targets"
    if row.target_follows_learner and row.learner != base.learner:
        kind = "gains" if row.target == "gain" else "true values"
        return f"different learners or policies, so different {kind}"
    return ""
