"""The contract of a learner."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from repairkit.inheritance import owner_of
from repairkit.model.bounds import Bounds
from repairkit.model.evidence import Evidence
from repairkit.model.rule_output import check_finite, check_shape
from repairkit.validation import Values, check_numbers, check_type
from repairkit.variance.withholding import guard_repair


class Learner(BaseEstimator, ABC):
    """A rule that turns evidence into a repaired coefficient. A subclass writes `repair`.

    Attributes
    ----------
    continuous : bool, default=False
        Set it to True if the coefficient never jumps as M moves. Stein needs that. A subclass that
        replaces its parent's `repair` inherits neither this nor `derivative`.
    prepare_suffices : bool
        A class with its own `fit` sets it to True if `prepare` and `repair` give the same answer
        on simulated evidence. Otherwise the risk engine calls that `fit` on every batch.
    coef_ : float or ndarray
        The repaired coefficient, after `fit`.
    """

    continuous: bool = False
    prepare_suffices: bool = True
    coef_: Values

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name in ("continuous", "derivative"):
            # What a parent says about its own rule need not hold for one that replaces it.
            described = getattr(owner_of(name, cls), "repair", Learner.repair)
            if described not in (Learner.repair, cls.repair):
                setattr(cls, name, getattr(Learner, name))

    @abstractmethod
    def repair(self, evidence: Evidence) -> Values:
        """Return the coefficient a for each draw, using NumPy's elementwise operations."""

    def prepare(self, m: float, n: float, k: float, bounds: Bounds) -> None:
        """Do any work that depends on the budget alone.

        `fit` calls it first. The risk engine calls it once per budget, with the nominal counts.
        """

    def tunable(self, m: float, k: float, bounds: Bounds) -> dict[str, tuple[float, float]]:
        """Return the range of each parameter that `Calibrated` may tune, its default one first.

        The bounds are all declared, and the counts m and k are at least 1.
        """
        return {}

    def derivative(self, evidence: Evidence) -> Values:
        """Return ∂a/∂M for each draw. By default it is a central difference."""
        centre = evidence.experimental_coef
        se = np.where(evidence.k > 0, evidence.experimental_se, 1.0)
        # The second term keeps the step above rounding when k is huge.
        step = 1e-4 * se + 1e-10 * np.abs(centre)
        above, below = centre + step, centre - step
        upper = self.repair(evidence.replace(experimental_coef=above, check_input=False))
        lower = self.repair(evidence.replace(experimental_coef=below, check_input=False))
        return (upper - lower) / (above - below)

    def fit(self, evidence: Evidence) -> Self:
        """Repair the coefficient and keep it as ``coef_``.

        If real data contradict their bounds it warns, and a rule that needs Q gives M instead.
        """
        check_type("evidence", evidence, Evidence)
        self.prepare(*evidence.budget, evidence.bounds)
        coef = check_shape(self, "repair", self.repair(evidence), evidence)
        self.coef_ = guard_repair(self.repair, check_finite(self, "repair", coef), evidence)
        return self

    def predict(self, doses: Any) -> Values:
        """Return the effect of each dose against dose 0, with one row per draw for a batch."""
        return np.multiply.outer(self.fitted_coef(), check_numbers("doses", doses))

    def fitted_coef(self) -> Values:
        """Return ``coef_``, or say that `fit` must come first."""
        if not hasattr(self, "coef_"):
            raise NotFittedError(f"{type(self).__name__} is not fitted; call fit(evidence) first.")
        return self.coef_
