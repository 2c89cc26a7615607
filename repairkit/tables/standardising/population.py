"""The people whose average effect is wanted, described by their covariates."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from repairkit.tables.reading import Roles, Sample, design_columns
from repairkit.tables.reading.coding import read_covariate
from repairkit.tables.reading.column import Column
from repairkit.tables.reading.frames import FrameReader
from repairkit.tables.reading.missing import complete_rows
from repairkit.validation import Array

#: So small a share of a population may be left out without a word.
NEGLIGIBLE_SHARE = 0.01
_NAMES = {"experimental": "the experiment's population", "observational": "the log's population"}


@dataclass(frozen=True, kw_only=True, eq=False)
class Population:
    """Rows of covariates, with weights.

    Attributes
    ----------
    name : str
        What a report calls it.
    columns : dict
        The covariates and strata that it has, by name.
    sample : Sample or None
        The sample whose rows these are. A population that the user gave has no sampling error.
    segment : Column or None
        The segment of each row.
    """

    name: str
    columns: dict[Hashable, Column]
    n_rows: int
    weights: Array | None = None
    sample: Sample | None = None
    segment: Column | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def of_sample(cls, sample: Sample) -> Self:
        """Return the population from which a sample's rows were drawn."""
        columns = filter(None, (*sample.traits, *sample.covariates, sample.strata))
        weights = sample.weights
        return cls(
            name=_NAMES[sample.name] + (f", weighted by {weights.name!r}" if weights else ""),
            columns={column.name: column for column in columns},
            n_rows=sample.n_rows,
            weights=weights.values.astype(float, copy=False) if weights else None,
            sample=sample,
            segment=sample.segment,
        )

    @classmethod
    def of_frame(cls, frame: Any, log: Roles | None, experiment: Roles, *, drop: bool) -> Self:
        """Read a population that the user gave. It needs the covariates that all tables have."""
        reader, log = FrameReader(frame, "population"), log or experiment
        names = [
            name
            for name in dict.fromkeys(experiment.covariates + log.covariates)
            if name in reader.names or (name in log.covariates and name in experiment.covariates)
        ]
        columns = [read_covariate(reader, name) for name in names]
        if experiment.strata and set(experiment.strata) <= set(reader.names):
            columns.append(design_columns.read_groups(reader, experiment.strata))
        others = {}
        if experiment.by:
            others["segment"] = design_columns.read_groups(reader, experiment.by)
        weights_name = log.weights if experiment.weights is None else experiment.weights
        if weights_name is not None and weights_name in reader.names:
            others["weights"] = design_columns.read_numbers(reader, weights_name, "weight")
        if not (columns or "segment" in others):
            raise ValueError(
                "The population has none of the experiment's covariates or strata, so nothing "
                "says how it differs. Name the columns along which the effect may vary."
            )
        everything = [*columns, *others.values()]
        keep, note = complete_rows(everything, drop=drop)
        rows = np.arange(len(everything[0].values)) if keep is None else np.flatnonzero(keep)
        if not len(rows):
            raise ValueError(f"The population has no rows. {note or ''}".rstrip())
        weights = others["weights"].subset(rows) if "weights" in others else None
        if weights:
            design_columns.check_weights(weights)
        return cls(
            name="the given population",
            columns={column.name: column.subset(rows) for column in columns},
            n_rows=len(rows),
            weights=weights.values.astype(float) if weights else None,
            segment=others["segment"].subset(rows) if "segment" in others else None,
            notes=(note,) if note else (),
        )

    def is_of(self, sample: Sample) -> bool:
        """Return whether these are the rows of the table from which a sample came."""
        return self.sample is not None and self.sample.name == sample.name

    @property
    def share_noise(self) -> float:
        """The variance of a mean of values of variance 1, if the rows are a sample's."""
        if self.sample is None or self.weights is None:
            return bool(self.sample) / self.n_rows
        return float(self.weights @ self.weights / self.weights.sum() ** 2)

    def subset(self, rows: NDArray[np.intp]) -> Self:
        """Return some rows of a population that the user gave."""
        return replace(
            self,
            columns={name: column.subset(rows) for name, column in self.columns.items()},
            n_rows=len(rows),
            weights=None if self.weights is None else self.weights[rows],
            segment=None,
        )

    def within(self, is_inside: NDArray[np.bool_]) -> Self:
        """Return the population with no weight on the other rows."""
        weights = np.where(is_inside, 1.0 if self.weights is None else self.weights, 0.0)
        return replace(self, weights=weights)

    def mean(self, values: NDArray[Any]) -> float:
        """Return the mean of a value for each row."""
        if self.weights is None:
            total = np.count_nonzero(values) if values.dtype == bool else values.sum(dtype=float)
            return float(total) / len(values)
        return float(self.weights @ values / self.weights.sum())

    def shares(self, codes: NDArray[Any], n_levels: int) -> Array:
        """Return each level's share, and then the share of the code ``n_levels``."""
        totals = np.bincount(codes, self.weights, n_levels + 1)
        return np.asarray(totals / totals.sum())
