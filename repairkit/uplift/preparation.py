"""From a user's arguments to a scored experiment."""

from typing import Any

import numpy as np

from repairkit.tables.reading.column import count_of
from repairkit.tables.reading.sample import ready_to_fit
from repairkit.tables.validity import too_few_events
from repairkit.uplift.encoding import Covariates, Encoding
from repairkit.uplift.experiment import Experiment
from repairkit.uplift.features import RowFeatures
from repairkit.uplift.log_model import LogModel
from repairkit.uplift.randomisation import require_randomised
from repairkit.uplift.reading import as_experiment, read_outcomes
from repairkit.uplift.scored import ScoredExperiment
from repairkit.validation import Array

#: With fewer independent units in an arm, the folds' baselines and the intervals fail.
_LEAST_ARM_UNITS = 10


class Preparation:
    """Checks an experiment, learns its encoding and the log's model, and scores its rows."""

    def __init__(
        self,
        covariates: Covariates,
        reference: Array,
        generator: np.random.Generator,
        treated: Any,
        log: Any,
        **columns: Any,
    ) -> None:
        sample = read_outcomes("experimental", covariates.n_rows, treated, **columns)
        if reason := too_few_events(ready_to_fit(sample)):
            raise ValueError(reason)
        experiment = as_experiment(sample)
        _require_units(experiment)
        require_randomised(covariates.columns, experiment)
        self.encoding = Encoding(covariates)
        # The seed is drawn either way, so that a log that was fitted before gives the same folds.
        seed = int(generator.integers(2**31))
        self.log_model = (
            log
            if log is None or isinstance(log, LogModel)
            else LogModel(log, treated, seed, covariates)
        )
        if self.log_model:
            self.log_model.require_separate(covariates, experiment)
        self.scored = ScoredExperiment.of(
            experiment, self.features(covariates, reference), generator
        )
        self.notes = [
            *sample.notes,
            *(self.log_model.unreached(covariates) if self.log_model else ()),
        ]

    def features(self, covariates: Covariates, reference: Array) -> RowFeatures:
        """Return what is known about any people with the experiment's columns."""
        log = self.log_model
        logged = np.empty((0, len(reference))) if log is None else log.predict(covariates)
        return RowFeatures(self.encoding(covariates), self.encoding.sources, reference, logged)


def _require_units(experiment: Experiment) -> None:
    """Refuse an arm that rests on a few units, once their weights and chances are counted."""
    treated, chance = experiment.treated, experiment.chance
    for arm, is_member, own in (
        ("treated", treated, chance),
        ("untreated", 1 - treated, 1 - chance),
    ):
        loads = experiment.totals(is_member / own)
        # The second count also sees people whose chance was so small that none of them came.
        counts = loads.sum() ** 2 / (loads @ loads or 1), 1 / np.sum(experiment.shares**2 / own)
        if (units := round(min(counts))) < _LEAST_ARM_UNITS:
            kind = "row" if experiment.clusters is None else "cluster"
            raise ValueError(
                f"The experiment has in effect {count_of(units, f'{arm} {kind}')}, and judging a "
                f"model needs {_LEAST_ARM_UNITS} in each arm. Very unequal weights or clusters "
                "lower that count, and so does a propensity near 0 or 1."
            )
