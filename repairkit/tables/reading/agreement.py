"""Checks that two tables code their columns in the same way."""

from collections.abc import Iterator

import numpy as np

from repairkit.tables.reading.sample import Sample

#: Doses whose spreads differ by more than this factor are probably in different units.
_SPREAD_RATIO = 20


def require_agreement(log: Sample, other: Sample) -> None:
    """Refuse a sample whose columns do not mean what they mean in the log."""
    if other.treatment and other.control_label != log.control_label:
        raise other.treatment.error(
            f"has the untreated label {other.control_label!r}, but the observational sample has "
            f"{log.control_label!r}. That makes three labels, and a treatment must have two."
        )
    for first, second in zip(log.covariates, other.covariates, strict=True):
        # With two levels, a number and a label give the same regression.
        if bool(first.labels) != bool(second.labels) and max(first.n_levels, second.n_levels) > 2:
            here, there = ("categorical", "numeric")[:: 1 if second.labels else -1]
            raise second.error(
                f"is {here}, but it is {there} in the observational sample. Give it one type."
            )


def dose_notes(log: Sample, experiment: Sample) -> Iterator[str]:
    """Point out doses that seem to be coded differently, which the data cannot settle."""
    if not (log.treatment and experiment.treatment):
        return
    doses = log.treatment, experiment.treatment
    arms = [dose.two_values() for dose in doses]
    spreads = [dose.glimpse().std(dtype=float) for dose in doses]
    if arms[0] and arms[1]:
        differs = not np.isclose(arms[0][1] - arms[0][0], arms[1][1] - arms[1][0], atol=0)
    else:
        differs = 0 < _SPREAD_RATIO * min(spreads) < max(spreads)
    if differs:
        here, there = (f"{dose.values.min():g} to {dose.values.max():g}" for dose in doses)
        yield (
            f"Column {doses[0].name!r} runs from {here} in the observational sample and from "
            f"{there} in the experiment. The two coefficients compare only if its unit is the same."
        )
