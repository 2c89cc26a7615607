"""What one model gains over another, and how precisely the experiment measures it.

Each gain is a population's mean of something linear in the true effect, so a score can stand in
for the effect. What differs is the price of having fitted the model on those same scores.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from repairkit.inference.intervals import Interval
from repairkit.inference.stein import SteinTerms
from repairkit.tables.standardising.uncertainty import dof_under_skew
from repairkit.uplift.experiment import Experiment
from repairkit.uplift.features import Rows
from repairkit.uplift.scored import ScoredExperiment
from repairkit.validation import Array, Values

#: A payoff for each row, from the true effects, the old predictions and the new ones.
Payoff = Callable[[Values, Values, Values], Values]


class Measured(NamedTuple):
    """An estimate with its interval."""

    estimate: float
    interval: Interval


def targeting_value(cost: float) -> Payoff:
    """Return the payoff of treating where the new prediction, not the old, is above the cost."""
    return lambda effect, old, new: (1.0 * (new > cost) - (old > cost)) * (effect - cost)


@dataclass(frozen=True)
class Uncertain:
    """A gain before a confidence level is chosen.

    ``dof`` and ``count`` are as for `SteinTerms.margin`. ``slack`` is added to the estimate of
    ``terms``. Their interval holds without it, and is stretched by the share ``stretch`` of it.
    """

    terms: SteinTerms
    dof: float
    count: float = np.inf
    slack: float = 0.0
    stretch: float = 1.0

    @property
    def standard_error(self) -> float:
        """That of a plain mean."""
        return 2 * float(np.sqrt(self.terms.linear_variance))

    def at(self, level: float) -> Measured:
        """Return the estimate and its interval."""
        low, high = self.terms.interval(level, self.dof, self.count)
        extra = self.stretch * self.slack
        ends = Interval(float(low + min(extra, 0)), float(high + max(extra, 0)))
        return Measured(float(ends.clip(self.terms.estimate + self.slack)), ends)


def mean_of(
    values: Values, experiment: Experiment, trace: float = 0.0, trace_of_square: float = 0.0
) -> Uncertain:
    """Return the population's mean of the rows' values, with Stein's two terms if they apply."""
    mean = float(np.average(values, weights=experiment.shares))
    errors = experiment.totals(np.asarray(values - mean)) / experiment.shares.sum()
    variance = errors @ errors / (1 - 1 / len(errors)) if len(errors) > 1 else np.inf
    return Uncertain(SteinTerms(mean, variance / 4, trace, trace_of_square), _dof(errors))


def average_effect_of(scored: ScoredExperiment, rows: Rows) -> Uncertain:
    """Return some people's average effect, allowing for a skewed outcome in a small arm."""
    whole, experiment = scored.experiment, scored.experiment.take(rows)
    average = mean_of(scored.scores[rows], experiment)
    parts = experiment.totals(experiment.surprise / (experiment.chance * (1 - experiment.chance)))
    noise = np.bincount(whole.units, whole.outcome - scored.baseline) / np.bincount(whole.units)
    skewness = _skew_of_sum(parts) * _skew_of_sum(noise - noise.mean()) * np.sqrt(len(noise))
    return replace(average, dof=dof_under_skew(average.dof, skewness))


def cross_fitted(
    payoff: Payoff,
    scored: ScoredExperiment,
    old: Array,
    new: Array,
    by_fold: Array,
    old_by_fold: Array,
) -> Uncertain:
    """Return the gain of ``new``, from refits ``by_fold`` that each left out one fold.

    Cross-validation measures the refits' mean gain. The folds train on each other, which adds a
    variance that grows with how much the refits disagree. What ``new`` gains over the refits is
    judged as if it were the truth, and the interval allows for all of that or none.
    """
    experiment, scores = scored.experiment, scored.scores
    validated = scored.held_out(np.asarray(payoff(scores, old_by_fold, by_fold)))
    believed = np.asarray(payoff(new, old_by_fold, by_fold))
    slack = experiment.shares @ (payoff(new, old, new) - believed.mean(axis=0))
    held_out = scored.held_out(by_fold)
    noise = experiment.totals(
        np.asarray(payoff(scores, old_by_fold, by_fold) - payoff(held_out, old_by_fold, by_fold))
    )
    crossed = (len(by_fold) - 1) * noise.var(axis=0).sum()
    return replace(mean_of(validated, experiment, 0.0, crossed / 4), slack=float(slack))


def _skew_of_sum(values: Array) -> float:
    return float(np.sum((values / (np.linalg.norm(values) or 1)) ** 3))


def _dof(errors: Array) -> float:
    """Return Satterthwaite's degrees of freedom, which are few if a few units carry the noise."""
    squares = (errors / (np.abs(errors).max() or 1)) ** 2
    scatter = squares @ squares - squares.sum() ** 2 / len(squares)
    matched = 2 * squares.sum() ** 2 / scatter if scatter > 0 else np.inf
    return float(min(matched, max(len(errors) - 1, 1)))
