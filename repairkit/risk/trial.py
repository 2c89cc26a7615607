"""A pipeline's rules run on simulated evidence, and the losses that they incur."""

from collections.abc import Mapping
from functools import partial
from typing import Any, TypeVar

import numpy as np

from repairkit.assessors import Assessor
from repairkit.inference.vector_gain import learner_gain_interval
from repairkit.learners import Learner
from repairkit.model.base_scenario import BaseScenario
from repairkit.model.evidence import Evidence
from repairkit.model.figures import Draws, Figure, Metric, Role
from repairkit.model.rule_output import check_finite, check_shape
from repairkit.model.scenario import Scenario
from repairkit.model.targets import gain
from repairkit.pipeline import RepairPipeline
from repairkit.policies import Policy
from repairkit.policies.randomised import WithRandomNormals
from repairkit.risk.batching import (
    Batching,
    LearnerByDraw,
    Respond,
    draw_by_draw,
    probe_rule,
)
from repairkit.risk.rule_code import Suspicion
from repairkit.rule_parts import count_random_normals, is_built_in
from repairkit.validation import Array, Mask, Values, check_level, check_type

T = TypeVar("T")
FIGURES = tuple(figure.name for figure in Scenario.figures)


def figures_of(
    scenario: type[BaseScenario], level: float | None, metrics: Mapping[str, Metric]
) -> tuple[Figure, ...]:
    """Return the scenario's figures, then those of the gain interval, and then the user's."""
    figures = [*scenario.figures]
    if level:
        figures += [
            Figure("coverage", partial(_is_covered, level), greater_is_better=True),
            Figure("interval_width", partial(_interval_width, level)),
        ]
    return *figures, *(Figure(name, metric) for name, metric in metrics.items())


def _is_covered(level: float, draws: Draws) -> Mask:
    return learner_gain_interval(draws.evidence, draws.learner, level).covers(draws.gain)


def _interval_width(level: float, draws: Draws) -> Values:
    low, high = learner_gain_interval(draws.evidence, draws.learner, level)
    return high - low


def _shallow_copy(original: T) -> T:
    """Copy as `copy.copy` would, without its pickling protocol, which every batch would feel."""
    copied = object.__new__(type(original))
    vars(copied).update(vars(original))
    return copied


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
    learner : Learner, optional
        The pipeline's learner, if `Learner.prepared` has already made it ready for this budget.

    Attributes
    ----------
    figures, names : tuple of Figure, tuple of str
        What is measured, in the order of the rows of `losses`.
    """

    def __init__(
        self,
        pipeline: RepairPipeline,
        scenario: BaseScenario,
        *,
        metrics: Mapping[str, Metric] | None = None,
        level: float | None = None,
        learner: Learner | None = None,
    ) -> None:
        check_type("pipeline", pipeline, RepairPipeline)
        self.scenario = scenario
        self.policy: Policy = pipeline.clone_part("policy").fit(scenario)
        scenario.refuse_default_clipping()
        self.metrics = dict(metrics or {})
        self.level = None if level is None else check_level(level)
        self.figures = figures_of(type(scenario), self.level, self.metrics)
        self.names = tuple(figure.name for figure in self.figures)
        self.assessor: Assessor = pipeline.clone_part("assessor")
        if learner is None:
            learner = pipeline.learner_for(scenario).prepared(scenario.budget)
        self.learner = learner
        if count := count_random_normals(learner, self.assessor):
            self.policy = WithRandomNormals(self.policy, count).fit(scenario)
        self._learning = self._assessing = Batching()
        self._learning = self._probe(learner, self._coefs)
        self._assessing = self._probe(self.assessor, self._learn_and_assess)

    @property
    def runs_draw_by_draw(self) -> bool:
        """Whether a rule cannot take a batch, which makes each draw far slower."""
        return self._learning.singly or self._assessing.singly

    def rows(self, *roles: Role) -> list[int]:
        """Return the rows of `losses` whose figures have one of these roles."""
        return [row for row, figure in enumerate(self.figures) if figure.role in roles]

    def at(self, scenario: BaseScenario) -> "Trial":
        """Return this trial at another state of the same budget, without preparing again."""
        scenario.refuse_default_clipping()
        moved = _shallow_copy(self)
        moved.scenario = scenario
        moved.policy = _shallow_copy(self.policy).fit(scenario)
        return moved

    def run(self, evidence: Evidence, *, check: bool = True) -> Draws:
        """Fit the learner and the assessor as a user would. ``check=False`` lets NaN through."""
        evidence = self.scenario.tell(evidence)
        if (self._learning.suspicion or self._assessing.suspicion) and evidence.shape:
            self._check_batch(evidence)
        learner = self._learn(evidence)
        coef = check_finite(learner, "repair", learner.coef_) if check else learner.coef_
        if self._assessing.singly:
            estimate = draw_by_draw(self._learn_and_assess, evidence)
        else:
            estimate = self._assess(evidence, learner)
        assessor = self.assessor
        if check:
            check_finite(assessor, "estimate", estimate)
        scenario, theta = self.scenario, self.scenario.true_effect
        truth = gained = evidence.average(gain(theta, evidence.reference, coef))
        if assessor.target != "gain":
            truth = scenario.true_value(assessor.target, evidence, coef, assessor.power)
        losses = evidence.average(np.square(coef - theta)), np.square(estimate - truth)
        return Draws(scenario, evidence, learner, coef, estimate, gained, truth, *losses)

    def losses(self, evidence: Evidence, *, check: bool = True) -> Array:
        """Return one row for each figure and one column for each draw."""
        return self.score(self.run(evidence, check=check), check=check)

    def score(self, draws: Draws, *, check: bool = True) -> Array:
        """Return the `losses` of draws that the rules have already been run on."""
        shape = draws.evidence.shape
        losses = np.empty((len(self.figures), *shape))
        for row, figure in enumerate(self.figures):
            loss = figure.loss(draws)
            if figure.name in self.metrics:
                loss = check_shape(_Metrics(), figure.name, loss, shape)
                if check:
                    check_finite(_Metrics(), figure.name, loss)
            losses[row] = loss
        return losses

    def _learn(self, evidence: Evidence) -> Any:
        # The trial may be kept or shared, so copies of its rules hold what belongs to a batch.
        learner: Any = _shallow_copy(self.learner)
        if self._learning.singly and evidence.shape:
            learner = LearnerByDraw(learner)
        learner.fit(evidence)
        learner.coef_ = check_shape(learner, "repair", learner.fitted_coef(), evidence.coef_shape)
        return learner

    def _assess(self, evidence: Evidence, learner: Learner) -> Values:
        assessor = _shallow_copy(self.assessor)
        assessor.fit(evidence)
        return assessor.reported(evidence, learner)

    def _learn_and_assess(self, evidence: Evidence) -> Values:
        return self._assess(evidence, self._learn(evidence))

    def _coefs(self, evidence: Evidence) -> Values:
        coefs: Values = self._learn(evidence).coef_
        return coefs

    def _check_batch(self, batch: Evidence) -> None:
        """Go draw by draw from now on, if this batch changes a rule's answers."""
        self._learning = self._learning.after(batch, self.learner, self._coefs)
        # Stein runs the learner on other data, or calls its derivative.
        is_exposed = self._learning.suspicion is Suspicion.STRONG or (
            self._learning.suspicion and type(self.learner).derivative is not Learner.derivative
        )
        plan = self._learning if is_exposed else self._assessing
        if not self._assessing.singly:
            found = plan.after(batch, self.assessor, self._learn_and_assess)
            self._assessing = found if found.singly else self._assessing

    def _probe(self, rule: Learner | Assessor, respond: Respond) -> Batching:
        return Batching() if is_built_in(rule) else probe_rule(rule, respond, self.policy)
