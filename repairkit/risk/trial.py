"""A pipeline's rules run on simulated evidence, and the losses that they incur."""

from collections.abc import Callable, Iterable, Mapping
from copy import copy
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from repairkit.assessors import Assessor
from repairkit.inference.intervals import gain_interval
from repairkit.inheritance import is_as_new
from repairkit.learners import Learner
from repairkit.model.evidence import Evidence
from repairkit.model.rule_output import check_finite, check_shape
from repairkit.model.scenario import Scenario
from repairkit.model.targets import gain, true_value
from repairkit.pipeline import RepairPipeline
from repairkit.policies import Policy
from repairkit.validation import Array, Values, check_level, check_type

FIGURES = ("learning_mse", "assessment_mse", "mean_gain", "harm_probability", "log_wrong_sign_mse")
LEARNING, ASSESSMENT, GAIN, HARM, WRONG_SIGN = range(len(FIGURES))


def figure_names(level: float | None, metrics: Iterable[str]) -> tuple[str, ...]:
    """Return the figures that are measured, in order."""
    return (*FIGURES, *(("coverage", "interval_width") if level else ()), *metrics)


@dataclass(frozen=True, eq=False)
class Draws:
    """Simulated experiments with the truth beside them. A user's metric is a function of this.

    Attributes
    ----------
    scenario : Scenario
        The true state; ``scenario.theta`` is the causal coefficient.
    evidence : Evidence
        What the rules saw.
    coef, estimate : ndarray
        The learner's coefficient a and the assessor's report g.
    gain, truth : ndarray
        The realized gain G, and the true value of the assessor's target.
    """

    scenario: Scenario
    evidence: Evidence
    coef: Array
    estimate: Array
    gain: Array
    truth: Array


Metric: TypeAlias = Callable[[Draws], Values]


class _Metrics:
    """Stands for the rule in an error about a metric."""

    def __repr__(self) -> str:
        return "metrics"


class Trial:
    """A pipeline's parts, cloned and prepared for one budget, and the figures to measure.

    Parameters
    ----------
    pipeline : RepairPipeline
        It is left unchanged.
    scenario : Scenario
        The true state and the budget.
    metrics : dict of str to callable, optional
        Further losses. Each takes `Draws` and returns one number per draw.
    level : float, optional
        Also measure the coverage and width of the gain interval of this level.

    Attributes
    ----------
    names : tuple of str
        The figures, in the order of the rows of `losses`.
    """

    def __init__(
        self,
        pipeline: RepairPipeline,
        scenario: Scenario,
        *,
        metrics: Mapping[str, Metric] | None = None,
        level: float | None = None,
    ) -> None:
        check_type("pipeline", pipeline, RepairPipeline)
        self.scenario = scenario
        self.metrics = dict(metrics or {})
        self.level = None if level is None else check_level(level)
        self.names = figure_names(self.level, self.metrics)
        self.policy: Policy = pipeline.clone_part("policy").fit(scenario)
        self.assessor: Assessor = pipeline.clone_part("assessor")
        self.learner: Learner = pipeline.clone_part("learner")
        self.learner.prepare(scenario.m, scenario.n, scenario.k, scenario.bounds)

    def at(self, scenario: Scenario) -> "Trial":
        """Return this trial at another state of the same budget, without preparing again."""
        moved = copy(self)
        moved.scenario = scenario
        moved.policy = copy(self.policy).fit(scenario)
        moved.learner = copy(self.learner)
        return moved

    def run(self, evidence: Evidence, *, check: bool = True) -> Draws:
        """Run the learner and the assessor. ``check=False`` lets NaN through."""
        learner, assessor, scenario = self.learner, self.assessor, self.scenario
        # A class's own fit may do anything, and the risk must be that of the rule as it is used.
        if type(learner).fit is Learner.fit or (
            learner.prepare_suffices and is_as_new("prepare_suffices", "fit", type(learner))
        ):
            coef = learner.repair(evidence)
        else:
            learner = copy(learner)
            learner.fit(evidence)
            coef = learner.fitted_coef()
        coef = learner.coef_ = check_shape(learner, "repair", coef, evidence)
        if type(assessor).fit is not Assessor.fit:
            assessor = copy(assessor)
            assessor.fit(evidence)
        if check:
            check_finite(learner, "repair", coef)
        estimate = assessor.reported(evidence, learner)
        if check:
            check_finite(assessor, "estimate", estimate)
        # A prepared trial may be kept or sent to a worker, and should not carry a batch along.
        del learner.coef_
        truth = gained = gain(scenario.theta, evidence.reference, coef)
        if assessor.target != "gain":
            truth = true_value(assessor.target, scenario, evidence.reference, coef, assessor.power)
        return Draws(scenario, evidence, coef, estimate, gained, truth)

    def losses(self, evidence: Evidence, *, check: bool = True) -> Array:
        """Return one row for each figure and one column for each draw.

        The mean of a row is its figure, but for the wrong-sign MSE, whose log is reported.
        """
        return self.score(self.run(evidence, check=check), check=check)

    def score(self, draws: Draws, *, check: bool = True) -> Array:
        """Return the `losses` of draws that the rules have already been run on."""
        evidence = draws.evidence
        theta, reference = self.scenario.theta, evidence.reference
        losses = np.empty((len(self.names), *evidence.shape))
        np.square(draws.coef - theta, out=losses[LEARNING])
        np.square(draws.estimate - draws.truth, out=losses[ASSESSMENT])
        losses[GAIN] = draws.gain
        losses[HARM] = draws.gain < 0
        is_wrong = (draws.coef - reference) * (theta - reference) < 0
        np.multiply(losses[ASSESSMENT], is_wrong, out=losses[WRONG_SIGN])
        if self.level:
            interval = gain_interval(evidence, draws.coef, self.level)
            losses[len(FIGURES)] = interval.covers(draws.gain)
            losses[len(FIGURES) + 1] = interval.high - interval.low
        for row, (name, metric) in enumerate(self.metrics.items(), -len(self.metrics)):
            losses[row] = check_shape(_Metrics(), name, metric(draws), evidence)
            if check:
                check_finite(_Metrics(), name, losses[row])
        return losses
