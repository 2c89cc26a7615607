"""A wrapper that makes any learner keep its allowance."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from repairkit.composite import Composite
from repairkit.learners.abstention import DiagnosticAbstention
from repairkit.learners.allowance import give_allowance
from repairkit.learners.base import Learner
from repairkit.learners.clipped_mean import clipped_mean
from repairkit.model.bounds import Bounds
from repairkit.model.evidence import Evidence
from repairkit.model.rule_output import check_shape
from repairkit.validation import Values, check_real


class ProjectedFallback(Composite, Learner):
    """Keep a base learner's candidate if it is within √η/2 of M, and else use the clipped mean.

    Under the fixed design its learning MSE is at most η for any base and any contamination,
    provided that kη ≥ 4V*, since |a − θ| ≤ |M − θ| + √η/2. It refuses a smaller η.

    Parameters
    ----------
    eta : float
        The allowance η on the learning MSE, in squared units of the coefficient.
    base : Learner, default=DiagnosticAbstention()
        Proposes the candidate. If its own ``eta`` is None, it gets η/16.

    See Also
    --------
    repairkit.assessors.Projected : The assessor that goes with it.

    Examples
    --------
    >>> from repairkit.learners import NoRepair
    >>> evidence = Evidence.from_summary(
    ...     observational_coef=5, observational_se=0.1, experimental_coef=2, experimental_se=0.5
    ... )
    >>> print(ProjectedFallback(1.0, NoRepair()).fit(evidence).coef_)
    2.0
    """

    parts: ClassVar[Mapping[str, tuple[type, type]]] = {"base": (Learner, DiagnosticAbstention)}

    def __init__(self, eta: float | None = None, base: Learner | None = None) -> None:
        self.eta = eta
        self.base = base

    def prepare(self, m: float, n: float, k: float, bounds: Bounds) -> None:
        self.base_ = self._new_base()
        self.base_.prepare(m, n, k, bounds)

    def prepare_for(self, evidence: Evidence) -> None:
        self.base_ = self._new_base()
        self.base_.prepare_for(evidence)

    def repair(self, evidence: Evidence) -> Values:
        eta = check_real("eta", self.eta, above=0)
        self._check_allowance(eta, evidence)
        base = vars(self).get("base_")
        if base is None:
            base = self._new_base()
            base.prepare_for(evidence)
        candidate = check_shape(base, "repair", base.repair(evidence), evidence.coef_shape)
        # Asked this way round, a NaN candidate stays NaN and is reported.
        is_far = np.abs(candidate - evidence.experimental_coef) > eta**0.5 / 2
        return np.where(is_far & evidence.has_experiment, clipped_mean(evidence), candidate)

    def tunable(self, m: float, k: float, bounds: Bounds) -> dict[str, tuple[float, float]]:
        least = 4 * (bounds.variance_max or 0) / k
        return {"eta": (least, 16 * (least + bounds.coef_max**2))}

    def _new_base(self) -> Learner:
        base: Learner = self.clone_part("base")
        give_allowance(base, check_real("eta", self.eta, above=0) / 16, overwrite=False)
        return base

    def _check_allowance(self, eta: float, evidence: Evidence) -> None:
        k = evidence.budget[2]
        needed = 4 * (evidence.bounds.variance_max or np.max(evidence.variance_bound))
        if k * eta < needed * (1 - 1e-12):
            least = f"eta >= {needed / k:g}" if k else "k > 0"
            raise ValueError(
                f"ProjectedFallback keeps its allowance only if k·eta >= 4V* = {needed:g}, so it "
                f"needs {least}; got eta={eta:g} at k={k:g}."
            )
