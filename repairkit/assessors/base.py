"""The contract of an assessor."""

from abc import ABC, abstractmethod
from typing import Protocol, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from repairkit.assessors.withholding import LearnerAsFitted, stand_in
from repairkit.model.evidence import Evidence
from repairkit.model.rule_output import check_finite, check_shape
from repairkit.model.targets import SQUARED_TARGETS, TARGETS
from repairkit.report.result import Report, build_report
from repairkit.validation import Values, check_choice, check_type
from repairkit.variance.withholding import is_withheld


class FittedLearner(Protocol):
    """What an assessor may ask of the learner that it judges."""

    continuous: bool
    coef_: Values

    def fitted_coef(self) -> Values: ...

    def repair(self, evidence: Evidence) -> Values: ...

    def derivative(self, evidence: Evidence) -> Values: ...


def zero_where_kept(report: Values, evidence: Evidence, learner: FittedLearner) -> Values:
    """Return a report of the gain, set to 0 where the learner kept the reference."""
    return np.where(learner.coef_ == evidence.reference, 0.0, report)[()]


class Assessor(BaseEstimator, ABC):
    """A rule that reports what a repair gained, from the same data. A subclass writes `estimate`.

    Attributes
    ----------
    target : str, default="gain"
        What it reports: "gain", "potential", "population", "residual_strength" or
        "total_strength".
    power : float, default=1.5
        The exponent p of a strength target.
    evidence_ : Evidence
        The evidence, after `fit`.
    """

    target: str = "gain"
    power: float = 1.5
    evidence_: Evidence

    @abstractmethod
    def estimate(self, evidence: Evidence, learner: FittedLearner) -> Values:
        """Return the report g for each draw, given the learner fitted on this evidence."""

    def describe(self, evidence: Evidence, learner: FittedLearner) -> str:
        """Return the name of the method, as a report shows it."""
        return type(self).__name__

    def fit(self, evidence: Evidence) -> Self:
        """Keep the evidence on which repairs will be judged."""
        check_type("evidence", evidence, Evidence)
        check_choice("target", self.target, TARGETS)
        self.evidence_ = evidence
        return self

    def reported(self, evidence: Evidence, learner: FittedLearner) -> Values:
        """Return `estimate` as it is used: of checked shape, with no gain where a = b."""
        report = check_shape(self, "estimate", self.estimate(evidence, learner), evidence)
        return zero_where_kept(report, evidence, learner) if self.target == "gain" else report

    def assess(self, learner: FittedLearner, level: float = 0.95) -> Report:
        """Judge a learner that was fitted on the same evidence.

        Parameters
        ----------
        learner : Learner
            The fitted learner.
        level : float, default=0.95
            The confidence level of the intervals.

        Returns
        -------
        Report
            If real data contradict the declared bounds, and either rule needs the variance
            identity, the estimate is the plug-in one and the report says why.
        """
        if not hasattr(self, "evidence_"):
            raise NotFittedError(
                f"{type(self).__name__} is not fitted; call fit(evidence) before assess."
            )
        evidence = self.evidence_
        coef = check_shape(learner, "repair", learner.fitted_coef(), evidence)
        estimate = check_finite(self, "estimate", self.reported(evidence, learner))
        method = self.describe(evidence, learner)
        as_fitted = LearnerAsFitted(learner, evidence)
        replaced = (coef == evidence.experimental_coef) & is_withheld(learner.repair, evidence)
        withheld = replaced | is_withheld(lambda seen: self.estimate(seen, as_fitted), evidence)
        if np.any(withheld):
            safe = stand_in(self.target, evidence, coef, self.power)
            estimate = np.where(withheld, safe, estimate) if evidence.shape else safe[()]
            method = f"PlugIn in place of {method}, where the data contradict the declared bounds"
        return build_report(
            evidence,
            coef,
            estimate,
            target=self.target,
            method=method,
            level=level,
            repair_withheld=replaced,
        )


class SquaredTargetAssessor(Assessor):
    """Base class of the built-in assessors that serve the gain, potential and population."""

    def __init__(self, target: str = "gain") -> None:
        self.target = target

    def checked_target(self) -> str:
        """Return the target, if this assessor serves it."""
        check_choice("target", self.target, SQUARED_TARGETS)
        return self.target
