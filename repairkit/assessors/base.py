"""The contract of an assessor."""

from abc import ABC, abstractmethod
from types import FunctionType
from typing import Any, Protocol, Self

import numpy as np
from sklearn.exceptions import NotFittedError

from repairkit.assessors.against_experiment import MoveFromExperiment, pessimism_of_plug_in
from repairkit.estimator import Estimator
from repairkit.inference.intervals import gain_interval
from repairkit.inference.traces import VectorRule
from repairkit.inference.vector_gain import VectorGain
from repairkit.model.evidence import Evidence, VariancesWithheld
from repairkit.model.rule_output import check_finite, check_shape
from repairkit.model.targets import SQUARED_TARGETS, TARGETS, Target, fallback_value, target_name
from repairkit.model.vector_evidence import VectorEvidence
from repairkit.report.result import Report, build_report
from repairkit.report.vector_report import build_vector_report
from repairkit.validation import Values, check_choice, check_type
from repairkit.variance.guard import guarded


class FittedLearner(VectorRule, Protocol):
    """What an assessor may ask of the learner that it judges."""

    withheld_: bool

    def fitted_coef(self) -> Values: ...

    def derivative(self, evidence: Evidence) -> Values: ...


def zero_where_kept(report: Values, evidence: Evidence, learner: FittedLearner) -> Values:
    """Return a report of the gain, set to 0 where the learner kept the reference."""
    return np.where(evidence.is_kept(learner.coef_), 0.0, report)[()]


class Assessor(Estimator, ABC):
    """A rule that reports what a repair gained, from the same data. A subclass writes `estimate`.

    Attributes
    ----------
    target : str or callable, default="gain"
        What it reports: "gain", "potential", "population", "learned_loss", "residual_strength" or
        "total_strength". A function gives the true value from its arguments, which are named
        ``theta``, ``reference``, ``coef`` or after another attribute of the scenario.
    power : float, default=1.5
        The exponent p of a strength target.
    n_random : int, default=0
        How many variables a randomised rule takes from `Evidence.random_normal`.
    evidence_ : Evidence
        The evidence, after `fit`.

    See Also
    --------
    repairkit.checks.check_assessor : Tests a subclass against this contract.
    """

    target: Target = "gain"
    power: float = 1.5
    n_random: int = 0
    evidence_: Evidence
    #: Whether a report clips the estimate of the gain to the interval that it shows.
    stays_in_interval = False
    #: Whether its estimate of the gain stays right when M stands in for the reference.
    judges_against_experiment = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if isinstance(vars(cls).get("target"), FunctionType):  # Python would make it a method.
            cls.target = staticmethod(vars(cls)["target"])

    @abstractmethod
    def estimate(self, evidence: Evidence, learner: FittedLearner) -> Values:
        """Return the report g for each draw, given the learner fitted on this evidence."""

    def describe(self, evidence: Evidence, learner: FittedLearner) -> str:
        """Return the name of the method, as a report shows it."""
        return type(self).__name__

    def fit(self, evidence: Evidence) -> Self:
        """Keep the evidence on which repairs will be judged."""
        check_type("evidence", evidence, Evidence)
        if not callable(self.target):
            check_choice("target", self.target, TARGETS)
        self.evidence_ = evidence
        return self

    def reported(self, evidence: Evidence, learner: FittedLearner) -> Values:
        """Return `estimate` as it is used: of checked shape, with no gain where a = b."""
        report = check_shape(self, "estimate", self.estimate(evidence, learner), evidence.shape)
        return zero_where_kept(report, evidence, learner) if self.target == "gain" else report

    def assess(
        self, learner: FittedLearner, level: float = 0.95, *, against: str = "reference"
    ) -> Report:
        """Judge a learner that was fitted on the same evidence.

        Parameters
        ----------
        learner : Learner
            The fitted learner.
        level : float, default=0.95
            The confidence level of the intervals.
        against : {"reference", "experiment"}, default="reference"
            What the gain is measured from.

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
        coef = check_shape(learner, "repair", learner.fitted_coef(), evidence.coef_shape)
        check_choice("against", against, ("reference", "experiment"))
        if isinstance(evidence, VectorEvidence):
            return self._assess_many(evidence, learner, level, against)
        if self.target in ("population", "residual_strength") and not evidence.has_log:
            raise ValueError(
                f"The target {self.target!r} is about the log's bias, and this evidence has no "
                "log. The target 'potential' is the squared error of the reference."
            )
        if against == "experiment":
            evidence, learner = self._from_experiment(learner)
        method = self.describe(evidence, learner)
        estimate = self._unless_withheld(evidence, learner)
        if estimate is None:
            estimate = self._stand_in(evidence, coef)
            method = f"PlugIn in place of {method}, where the data contradict the declared bounds"
        if self.stays_in_interval and self.target == "gain":
            estimate = gain_interval(evidence, coef, level).clip(estimate)
        return build_report(
            self.evidence_,
            coef,
            estimate,
            target=target_name(self.target),
            method=method,
            level=level,
            against=against,
            repair_withheld=learner.withheld_,
        )

    def _assess_many(
        self, evidence: VectorEvidence, learner: FittedLearner, level: float, against: str
    ) -> Report:
        """Report on many effects. The gain over the experiment always gets the default estimate."""
        gain = VectorGain(evidence, learner, against)
        target, method = "gain", "Stein" if learner.continuous else "PlugIn"
        if against == "experiment":
            estimate = gain.estimate(level)
            if self.stays_in_interval and not learner.continuous:
                estimate = estimate + pessimism_of_plug_in(learner, evidence)
                estimate, method = gain.interval(level).clip(estimate), "Stein, over wide steps"
        else:
            target, method = target_name(self.target), self.describe(evidence, learner)
            estimate = check_finite(self, "estimate", self.reported(evidence, learner))
            if self.stays_in_interval and target == "gain":
                estimate = gain.interval(level).clip(estimate)
        return build_vector_report(
            evidence, learner, estimate, target=target, method=method, level=level, against=against
        )

    def _from_experiment(self, learner: FittedLearner) -> tuple[Evidence, FittedLearner]:
        if not (self.judges_against_experiment and self.target == "gain"):
            raise ValueError(
                f"{self!r} cannot estimate the gain over the experiment alone. Use SteinOrPlugIn, "
                "Stein, PlugIn or Posterior, with target='gain'."
            )
        evidence = self.evidence_
        if not np.any(evidence.has_experiment):
            raise ValueError("against='experiment' needs an experiment; this evidence has none.")
        from_experiment = evidence.replace(reference=evidence.experimental_coef, check_input=False)
        return from_experiment, MoveFromExperiment(learner, evidence)

    def _unless_withheld(self, evidence: Evidence, learner: FittedLearner) -> Values | None:
        """Return the estimate, or None if either rule rests on what the data contradict."""
        try:
            estimate = self.reported(guarded(evidence), learner)
        except VariancesWithheld:
            return None
        return None if learner.withheld_ else np.copy(check_finite(self, "estimate", estimate))[()]

    def _stand_in(self, evidence: Evidence, coef: Values) -> Values:
        """Return the plug-in value. With no M there is none, but for the gain of no move."""
        if evidence.has_experiment or (self.target == "gain" and evidence.is_kept(coef)):
            return fallback_value(self.target, evidence, coef, self.power)
        return np.nan


class SquaredTargetAssessor(Assessor):
    """Base class of the built-in assessors that serve the gain and the other squared targets."""

    target: str

    def __init__(self, target: str = "gain") -> None:
        self.target = target

    def checked_target(self) -> str:
        """Return the target, if this assessor serves it."""
        check_choice("target", self.target, SQUARED_TARGETS)
        return self.target
