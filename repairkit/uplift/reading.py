"""Outcomes and assignments, read and checked by the code that reads tables."""

from typing import Any

import numpy as np
import pandas as pd

from repairkit.tables.reading import Roles, Sample, read_sample
from repairkit.tables.reading.column import count_of, quote
from repairkit.uplift.experiment import Experiment
from repairkit.validation import check_real


def read_outcomes(
    name: str, rows: int, treated: Any, y: Any, treatment: Any, **design: Any
) -> Sample:
    """Read the arms and outcomes, and any ``propensity``, ``cluster`` and ``weights``."""
    design = {role: values for role, values in design.items() if values is not None}
    roles: dict[str, Any] = {role: role for role in design}
    if np.ndim(design.get("propensity", ())) == 0:
        roles["propensity"] = check_real("propensity", design.pop("propensity"), above=0, below=1)
    given = {"y": y, "treatment": treatment, **design}
    frame = pd.DataFrame({role: _column(name, role, rows, at) for role, at in given.items()})
    sample = read_sample(
        frame, name, Roles(outcome="y", treatment="treatment", treated=treated, **roles)
    )
    assert sample.treatment is not None
    if sample.treatment.two_values() != (0, 1):
        found = np.unique(sample.treatment.values).tolist()
        advice = "Name the treated one with treated=" if len(found) == 2 else "Keep two arms"
        raise sample.treatment.error(f"must hold 0 and 1; got {quote(found)}. {advice}.")
    return sample


def as_experiment(sample: Sample) -> Experiment:
    """Return the arrays of a sample. With no propensity, each row's is the share treated."""
    assert sample.treatment is not None
    treated, rows = sample.treatment.values.astype(float), sample.n_rows
    chance = (
        np.full(rows, treated.mean()) if sample.propensity is None else sample.propensity.values
    )
    weights = np.ones(rows) if sample.weights is None else sample.weights.values
    return Experiment(
        outcome=sample.outcome.values.astype(float),
        treated=treated,
        chance=chance.astype(float),
        shares=weights / weights.sum(dtype=float),
        clusters=None if sample.cluster is None else sample.cluster.values.astype(np.intp),
    )


def _column(sample: str, name: str, rows: int, values: Any) -> Any:
    """Return one value for each row, by position."""
    shape = np.shape(values)
    if shape not in ((rows,), (rows, 1)):
        raise ValueError(
            f"In the {sample} sample, {name} must have one value for each of the {rows:,} rows of "
            f"X; got {f'shape {shape}' if shape else repr(values)}."
        )
    series = (
        values.reset_index(drop=True)
        if isinstance(values, pd.Series)
        else pd.Series(np.ravel(values))
    )
    if unknown := int((series.isna() | series.isin([np.inf, -np.inf])).sum()):
        raise ValueError(
            f"In the {sample} sample, {name} is missing or infinite in {count_of(unknown, 'row')}. "
            "Fill them in, or leave those rows out."
        )
    return series
