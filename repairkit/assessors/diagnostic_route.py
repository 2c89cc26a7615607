"""Assessors that rest on the experiment's estimate, and need no variance identity."""

import math

import numpy as np

from repairkit.assessors.base import Assessor, FittedLearner, SquaredTargetAssessor, zero_where_kept
from repairkit.inference.intervals import Interval, map_to_gain
from repairkit.inference.vector_gain import VectorGain, learner_gain_interval
from repairkit.model.evidence import Evidence
from repairkit.model.rule_output import check_shape
from repairkit.model.targets import SQUARED_TARGETS, Target, fallback_value, plug_in_value
from repairkit.model.vector_evidence import VectorEvidence
from repairkit.validation import Values, check_choice, check_level


def _require_experiment(target: Target, evidence: Evidence) -> None:
    if target != "gain" and not evidence.effect_shape and np.any(evidence.k == 0):
        raise ValueError(f"Estimating the {target} from the experiment needs k > 0; got k=0.")


def plug_in(target: Target, evidence: Evidence, learner: FittedLearner) -> Values:
    """Return the target with M in place of θ."""
    _require_experiment(target, evidence)
    return plug_in_value(target, evidence, learner.coef_)


def stein_objection(target: str, evidence: Evidence, learner: FittedLearner) -> str | None:
    """Return why Stein's identity does not apply, or None if it does."""
    if evidence.adaptive:
        return "needs a fixed design, where M is Gaussian; got evidence with adaptive=True"
    if target in ("gain", "learned_loss") and not learner.continuous:
        return (
            f"needs a learner that is continuous in M; got {learner!r}, which has continuous=False"
        )
    return None


def require_stein(
    assessor: SquaredTargetAssessor, evidence: Evidence, learner: FittedLearner
) -> None:
    """Refuse, in the assessor's name, what Stein's identity does not cover."""
    objection = stein_objection(assessor.checked_target(), evidence, learner)
    if objection:
        raise ValueError(f"{type(assessor).__name__} {objection}. PlugIn takes any.")


def stein(target: str, evidence: Evidence, learner: FittedLearner) -> Values:
    """Return the plug-in value less its bias."""
    optimistic = plug_in(target, evidence, learner)
    noise = evidence.average(evidence.experimental_se**2)
    if target == "potential":
        return optimistic - noise
    if target == "population":
        return optimistic - noise - evidence.average(evidence.observational_se**2)
    bias = 2 * _covariance_with_experiment(evidence, learner)
    if target == "learned_loss":
        return optimistic + bias - noise
    return zero_where_kept(optimistic - bias, evidence, learner)


def _covariance_with_experiment(evidence: Evidence, learner: FittedLearner) -> Values:
    if isinstance(evidence, VectorEvidence):
        return VectorGain(evidence, learner).stein().trace
    slope = check_shape(learner, "derivative", learner.derivative(evidence), evidence.coef_shape)
    # Without an experiment the noise is infinite, but no learner can follow it.
    return slope * np.where(evidence.has_experiment, evidence.experimental_se**2, 0.0)


class PlugIn(Assessor):
    """Put M in place of θ. It needs nothing, and is optimistic when the learner follows M.

    Parameters
    ----------
    target : {"gain", "potential", "population", "learned_loss"}, default="gain"
        What to report. It may also be a function of ``theta``, ``reference`` and ``coef``.

    See Also
    --------
    Stein : Takes off that optimism.

    Examples
    --------
    Its report of the gain is (a−b)(2M−a−b), here with a = M = 2 and b = 5:

    >>> from repairkit import Evidence, RepairPipeline
    >>> evidence = Evidence.from_summary(
    ...     observational_coef=5, observational_se=0.1, experimental_coef=2, experimental_se=0.5
    ... )
    >>> print(RepairPipeline(assessor=PlugIn()).fit(evidence).assess().estimate)
    9.0
    """

    judges_against_experiment = True

    def __init__(self, target: Target = "gain") -> None:
        self.target = target

    def estimate(self, evidence: Evidence, learner: FittedLearner) -> Values:
        if not callable(self.target):
            check_choice("target", self.target, SQUARED_TARGETS)
        return plug_in(self.target, evidence, learner)


class Stein(SquaredTargetAssessor):
    """Stein's unbiased estimate: (a−b)(2M−a−b) − 2(V̂/k)·∂a/∂M for the gain.

    For the learned loss (θ−a)² it is (M−a)² + (V̂/k)(2·∂a/∂M − 1). It is exactly unbiased if the
    learner is free of V̂, and nearly so otherwise. It refuses adaptive evidence and, for those two
    targets, a learner that does not declare itself continuous.

    Parameters
    ----------
    target : {"gain", "potential", "population", "learned_loss"}, default="gain"
        What to report.
    clip : bool, default=False
        Clip to the values that the bounds allow. That lowers the error and adds bias.

    References
    ----------
    Stein (1981), Estimation of the mean of a multivariate normal distribution.

    Examples
    --------
    The plug-in gain is 9, and twice the experiment's variance comes off:

    >>> from repairkit import Evidence, RepairPipeline
    >>> evidence = Evidence.from_summary(
    ...     observational_coef=5, observational_se=0.1, experimental_coef=2, experimental_se=0.5
    ... )
    >>> print(RepairPipeline(assessor=Stein()).fit(evidence).assess().estimate)
    8.5
    """

    judges_against_experiment = True

    def __init__(self, target: str = "gain", *, clip: bool = False) -> None:
        self.target = target
        self.clip = clip

    def estimate(self, evidence: Evidence, learner: FittedLearner) -> Values:
        check_choice("clip", self.clip, (False, True))
        require_stein(self, evidence, learner)
        report = stein(self.target, evidence, learner)
        return self._range(evidence, learner).clip(report) if self.clip else report

    def _range(self, evidence: Evidence, learner: FittedLearner) -> Interval:
        coef_max, h_max = evidence.bounds.coef_max, evidence.bounds.h_max
        if evidence.effect_shape:  # Many effects have no bounds.
            return Interval(-math.inf if self.target == "gain" else 0.0, math.inf)
        if self.target == "gain":
            return map_to_gain(Interval(-coef_max, coef_max), evidence.reference, learner.coef_)
        if self.target == "population":
            return Interval(0.0, math.inf if h_max is None else h_max**2)
        origin = evidence.reference if self.target == "potential" else learner.coef_
        return Interval(0.0, (coef_max + np.abs(origin)) ** 2)


class SteinOrPlugIn(SquaredTargetAssessor):
    """The default assessor: Stein where it applies, kept inside the interval, and else PlugIn.

    Parameters
    ----------
    target : {"gain", "potential", "population", "learned_loss"}, default="gain"
        What to report. All but the gain are squares, so Stein is clipped to their range.
    level : float, default=0.95
        The level of the gain interval that Stein is clipped to. A report with a shorter interval
        clips it to that.

    See Also
    --------
    Stein, PlugIn : The two estimates that it chooses between.

    Examples
    --------
    >>> from repairkit import Evidence, RepairPipeline
    >>> evidence = Evidence.from_summary(
    ...     observational_coef=5, observational_se=0.1, experimental_coef=2, experimental_se=0.5
    ... )
    >>> for each in evidence, evidence.replace(adaptive=True, k=100):
    ...     print(RepairPipeline(assessor=SteinOrPlugIn()).fit(each).assess().estimate)
    8.5
    9.0
    """

    stays_in_interval = True
    judges_against_experiment = True

    def __init__(self, target: str = "gain", *, level: float = 0.95) -> None:
        self.target = target
        self.level = level

    def estimate(self, evidence: Evidence, learner: FittedLearner) -> Values:
        target, level = self.checked_target(), check_level(self.level)
        if stein_objection(target, evidence, learner):
            _require_experiment(target, evidence)
            return fallback_value(target, evidence, learner.coef_)
        if target != "gain":
            return Stein(target, clip=True).estimate(evidence, learner)
        return learner_gain_interval(evidence, learner, level).clip(
            stein(target, evidence, learner)
        )

    def describe(self, evidence: Evidence, learner: FittedLearner) -> str:
        if stein_objection(self.target, evidence, learner):
            return "PlugIn, plus the variance of M" if self.target == "learned_loss" else "PlugIn"
        limits = "the interval" if self.target == "gain" else "its range"
        return f"Stein, clipped to {limits}"
