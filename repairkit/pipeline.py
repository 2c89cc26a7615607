"""A learner, an assessor and a policy as one estimator."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from repairkit.assessors import Assessor, PlugIn, SteinOrPlugIn
from repairkit.composite import Composite
from repairkit.learners import ClippedMean, FunctionLearner, Learner, Recalibrate
from repairkit.model.base_scenario import BaseScenario
from repairkit.model.evidence import Evidence
from repairkit.model.evidence_checks import check_one_number
from repairkit.model.vector_evidence import VectorEvidence
from repairkit.policies import FixedDirect, Policy
from repairkit.report.result import Report
from repairkit.rule_parts import count_random_normals
from repairkit.validation import (
    Seed,
    Values,
    check_choice,
    check_generator,
    check_numbers,
    check_type,
)


class RepairPipeline(Composite):
    """Repair a coefficient, and assess that repair on the same data.

    The learner replaces the reference b by a. The assessor estimates the realized gain,
    G = (θ − b)² − (θ − a)², and the report adds an interval for it and a verdict.

    Parameters
    ----------
    learner : Learner, default=ClippedMean()
        Chooses the coefficient. For many effects the default is `Recalibrate`.
    assessor : Assessor, default=SteinOrPlugIn()
        Reports what it gained.
    policy : Policy, default=FixedDirect()
        Draws the data in a simulation.

    Attributes
    ----------
    learner_, assessor_ : Learner, Assessor
        Fitted clones of the parts.
    evidence_ : Evidence
        What they were fitted on.
    coef_ : float or ndarray
        The repaired coefficient.

    See Also
    --------
    assess_repair : Judges a coefficient that was chosen in some other way.
    repairkit.Evaluator : Compares the risks of pipelines.

    Examples
    --------
    >>> evidence = Evidence.from_summary(
    ...     observational_coef=5, observational_se=0.1, experimental_coef=2, experimental_se=0.5
    ... )
    >>> RepairPipeline().fit(evidence).assess().verdict
    'improved'
    """

    parts: ClassVar[Mapping[str, tuple[type, type]]] = {
        "learner": (Learner, ClippedMean),
        "assessor": (Assessor, SteinOrPlugIn),
        "policy": (Policy, FixedDirect),
    }

    def __init__(
        self,
        learner: Learner | None = None,
        assessor: Assessor | None = None,
        policy: Policy | None = None,
    ) -> None:
        self.learner = learner
        self.assessor = assessor
        self.policy = policy

    def fit(self, evidence: Evidence | BaseScenario, random_state: Seed = None) -> Self:
        """Repair the coefficient.

        Parameters
        ----------
        evidence : Evidence or Scenario
            The data, or a scenario from which the policy draws one data set.
        random_state : int or Generator, optional
            The seed of that draw, and of a randomised rule.

        Returns
        -------
        self
        """
        if isinstance(evidence, BaseScenario):
            evidence.refuse_default_clipping()
            random_state = check_generator(random_state)
            evidence = self.clone_part("policy").fit(evidence).sample(random_state=random_state)
        check_type("evidence", evidence, Evidence)
        learner: Learner = clone(self.learner_for(evidence))
        assessor: Assessor = self.clone_part("assessor")
        if count := count_random_normals(learner, assessor):
            evidence = evidence.with_random_normals(count, random_state)
        learner.fit(evidence)
        assessor.fit(evidence)
        self.learner_, self.assessor_ = learner, assessor
        self.evidence_, self.coef_ = evidence, learner.coef_
        return self

    def learner_for(self, problem: Evidence | BaseScenario) -> Learner:
        """Return the learner as it was given, or the default for this kind of problem."""
        if self.learner is None and problem.effect_shape:
            return Recalibrate()
        learner: Learner = self.part("learner")
        return learner

    def assess(self, level: float = 0.95, *, against: str = "reference") -> Report:
        """Say which number to use, and whether the repair helped.

        Parameters
        ----------
        level : float, default=0.95
            The confidence level of the intervals.
        against : {"reference", "experiment"}, default="reference"
            What the gain is measured from. "experiment" asks whether the log added anything. If
            the assessor can only judge against the reference, the default one takes its place.

        Returns
        -------
        Report
        """
        self._require_fit("assess")
        assessor = self.assessor_
        is_able = assessor.judges_against_experiment and assessor.target == "gain"
        if against == "experiment" and not is_able:
            assessor = SteinOrPlugIn().fit(self.evidence_)
        return assessor.assess(self.learner_, level, against=against)

    def predict(self, doses: Any) -> Values:
        """Return the effect of each dose against dose 0."""
        self._require_fit("predict")
        return self.learner_.predict(doses)

    def _require_fit(self, step: str) -> None:
        if not hasattr(self, "coef_"):
            raise NotFittedError(f"RepairPipeline is not fitted; call fit(evidence) before {step}.")


def assess_repair(
    evidence: Evidence,
    coef: Any,
    *,
    level: float = 0.95,
    against: str = "reference",
    prespecified: bool = False,
) -> Report:
    """Judge a coefficient that was chosen in any way, even after seeing this evidence.

    Parameters
    ----------
    evidence : Evidence
        The data. Its reference is the coefficient that was replaced.
    coef : float, or Series, dict or list
        The new coefficient, or one for each of many effects.
    level : float, default=0.95
        The confidence level of the intervals.
    against : {"reference", "experiment"}, default="reference"
        What the gain is measured from.
    prespecified : bool, default=False
        Whether ``coef`` was fixed before anyone saw the experiment. With many effects that makes
        the gain's interval much shorter.

    Returns
    -------
    Report
        The intervals and the verdict always hold. The estimate is the plug-in one, which is
        optimistic if ``coef`` followed the experiment, and never positive against the experiment.

    See Also
    --------
    assess_model : The same for a model's predictions.

    Examples
    --------
    >>> evidence = Evidence.from_summary(
    ...     observational_coef=5, observational_se=0.1, experimental_coef=2, experimental_se=0.5
    ... )
    >>> assess_repair(evidence, coef=3).verdict
    'improved'
    """
    check_type("evidence", evidence, Evidence)
    check_choice("prespecified", prespecified, (False, True))
    if isinstance(evidence, VectorEvidence):
        coef = evidence.in_order("coef", coef)
    elif not evidence.coef_shape:
        coef = check_one_number("coef", coef)
    chosen = check_numbers("coef", coef)
    if chosen.shape not in ((), evidence.effect_shape, evidence.coef_shape):
        each = "effect" if evidence.effect_shape else "draw"
        raise ValueError(
            f"coef must be one number, or one for each {each}; got shape {chosen.shape} for "
            f"evidence of shape {evidence.coef_shape}."
        )
    learner = FunctionLearner(lambda _: np.broadcast_to(chosen, evidence.coef_shape))
    learner.continuous = learner.prespecified = prespecified
    learner.coef_ = np.copy(learner.repair(evidence))[()]
    return PlugIn().fit(evidence).assess(learner, level, against=against)
