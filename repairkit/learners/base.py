"""The contract of a learner."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from repairkit.estimator import Estimator
from repairkit.inference.jacobian import Jacobian
from repairkit.learners.numerical_jacobian import by_differences, is_elementwise
from repairkit.model.bounds import Bounds
from repairkit.model.evidence import Evidence, VariancesWithheld
from repairkit.model.rule_output import check_finite, check_shape
from repairkit.model.vector_evidence import VectorEvidence
from repairkit.validation import Values, check_numbers, check_type
from repairkit.variance.guard import guarded, warn_of_contradictions

#: The step of a numerical derivative, as a share of se(M), and of M so that it survives rounding.
_STEP_PER_ERROR, _STEP_PER_SIZE = 1e-4, 1e-10


class Learner(Estimator, ABC):
    """A rule that turns evidence into a repaired coefficient. A subclass writes `repair`.

    Attributes
    ----------
    continuous : bool, default=False
        Set it to True if the coefficient never jumps as M moves. Stein needs that. A subclass that
        replaces its parent's `repair` inherits neither this nor `derivative`.
    n_random : int, default=0
        How many variables a randomised rule takes from `Evidence.random_normal`.
    prespecified : bool, default=False
        Set it to True if the coefficient ignores M. With many effects its interval is then shorter.
    coef_ : float or ndarray
        The repaired coefficient, after `fit`.
    withheld_ : bool
        Whether M stands in for the rule's answer, because the rule reads the variance channel of
        real data that contradict their bounds.

    See Also
    --------
    FunctionLearner : Makes a learner from a plain function.
    repairkit.checks.check_learner : Tests a subclass against this contract.

    Examples
    --------
    >>> class Halfway(Learner):
    ...     def repair(self, evidence):
    ...         return (evidence.reference + evidence.experimental_coef) / 2
    >>> evidence = Evidence.from_summary(
    ...     observational_coef=5, observational_se=0.1, experimental_coef=2, experimental_se=0.5
    ... )
    >>> print(Halfway().fit(evidence).coef_)
    3.5
    """

    continuous: bool = False
    prespecified: bool = False
    n_random: int = 0
    coef_: Values
    withheld_ = False
    _serves_simulation = False
    #: The `repair` that ``continuous`` and `derivative` describe, once a class has one.
    _described_rule: ClassVar[Any] = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls._described_rule not in (None, Learner.repair, cls.repair):
            for name in {"continuous", "prespecified", "derivative", "jacobian"} - vars(cls).keys():
                setattr(cls, name, getattr(Learner, name))
        cls._described_rule = cls.repair

    @abstractmethod
    def repair(self, evidence: Evidence) -> Values:
        """Return the coefficient a. NumPy's elementwise operations let it serve a whole batch."""

    def prepare(self, m: float, n: float, k: float, bounds: Bounds) -> None:
        """Do any work that depends on the budget alone.

        `fit` calls it first. The risk engine calls it once per budget, with the nominal counts.
        """

    def prepare_for(self, evidence: Evidence) -> None:
        """Prepare for the budget of this evidence. A learner that wraps another passes it on."""
        self.prepare(*evidence.budget, evidence.bounds)

    def prepared(self, budget: tuple[float, float, float, Bounds]) -> Self:
        """Return a clone for a simulation, whose `fit` neither prepares again nor refuses NaN."""
        learner: Self = clone(self)
        learner.prepare(*budget)
        learner._serves_simulation = True
        return learner

    def tunable(self, m: float, k: float, bounds: Bounds) -> dict[str, tuple[float, float]]:
        """Return the range of each parameter that `Calibrated` may tune, its default one first.

        The bounds are all declared, and the counts m and k are at least 1.
        """
        return {}

    def derivative(self, evidence: Evidence) -> Values:
        """Return ∂a/∂M for each draw. By default it is a central difference."""
        centre, step = evidence.experimental_coef, _step(evidence)
        above, below = centre + step, centre - step
        upper = self.repair(evidence.replace(experimental_coef=above, check_input=False))
        lower = self.repair(evidence.replace(experimental_coef=below, check_input=False))
        return (upper - lower) / (above - below)

    def jacobian(self, evidence: VectorEvidence) -> Jacobian:
        """Return ∂aᵢ/∂Mⱼ among many tested effects: `derivative`, or differences if they mix."""
        step = evidence.of_tested(_step(evidence))
        if is_elementwise(self.repair, evidence, step):
            slopes = np.broadcast_to(self.derivative(evidence), evidence.coef_shape)
            return Jacobian.of_diagonal(evidence.of_tested(slopes))
        return by_differences(self.repair, evidence, step)

    def fit(self, evidence: Evidence) -> Self:
        """Repair the coefficient and keep it as ``coef_``.

        If real data contradict their bounds it warns, and a rule that needs Q gives M instead.
        """
        check_type("evidence", evidence, Evidence)
        if self._serves_simulation:
            self.coef_ = check_shape(self, "repair", self.repair(evidence), evidence.coef_shape)
            return self
        self.prepare_for(evidence)
        try:
            coef, self.withheld_ = self.repair(guarded(evidence)), False
        except VariancesWithheld:
            coef, self.withheld_ = evidence.experimental_coef, True
        coef = check_finite(self, "repair", check_shape(self, "repair", coef, evidence.coef_shape))
        # A rule may return one of the evidence's own arrays, and the user may edit the result.
        self.coef_ = np.copy(coef)[()]
        warn_of_contradictions(evidence, self.withheld_)
        return self

    def predict(self, doses: Any) -> Values:
        """Return the effect of each dose against dose 0, with one row per draw for a batch."""
        return np.multiply.outer(self.fitted_coef(), check_numbers("doses", doses))

    def fitted_coef(self) -> Values:
        """Return ``coef_``, or say that `fit` must come first."""
        if not hasattr(self, "coef_"):
            raise NotFittedError(f"{type(self).__name__} is not fitted; call fit(evidence) first.")
        return self.coef_


def _step(evidence: Evidence) -> Values:
    se = np.where(evidence.has_experiment, evidence.experimental_se, 1.0)
    step: Values = _STEP_PER_ERROR * se + _STEP_PER_SIZE * np.abs(evidence.experimental_coef)
    return step
