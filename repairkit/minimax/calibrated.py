"""A learner that tunes itself to an allowance."""

from collections.abc import Hashable, Mapping
from copy import copy
from typing import ClassVar

from repairkit.assessors import Assessor, Posterior
from repairkit.composite import Composite
from repairkit.fingerprint import Fingerprint
from repairkit.learners import Learner, SoftAbstention
from repairkit.learners.allowance import give_allowance
from repairkit.minimax.design_learner import DesignLearner
from repairkit.minimax.equivalent_design import Design
from repairkit.minimax.infeasible import infeasible
from repairkit.minimax.tuning import Tuned, TuningRange, tune
from repairkit.model.evidence import Evidence
from repairkit.pipeline import RepairPipeline
from repairkit.validation import Values, check_choice, check_real

#: Calibrations of built-in rules, of about 1 kB each. A user's code may read what no digest can
#: see, such as a file, so its calibrations are never reused.
_BUILT_IN: dict[Hashable, Tuned] = {}


class Calibrated(Composite, DesignLearner[Learner]):
    """Tune one parameter of a learner to the least worst-case assessment MSE that is feasible.

    It solves, over the parameter p::

        minimise  max E(g − G)²   subject to   max E(a − θ)² ≤ η

    The maxima are those of `worst_case` under the fixed design: a numerical search, and not a
    proof. They depend on the precision of the data and on the bounds, and not on the estimates.
    If no value is feasible it raises `InfeasibleError`. A learner without parameters is only
    checked.

    Parameters
    ----------
    learner : Learner, default=SoftAbstention()
        The learner to tune. If it has an ``eta`` that is None and not tuned, it gets this one.
    eta : float
        The allowance η on the learning MSE, in squared units of the coefficient.
    assessor : Assessor, default=Posterior()
        The assessor whose error is minimised. Use the same one in the pipeline.
    param : str, optional
        The parameter to tune. By default the first that the learner's ``tunable`` names.
    param_range : pair of floats, optional
        Its least and greatest value. By default the range that ``tunable`` gives.

    Attributes
    ----------
    best_params_ : dict
        The tuned parameter and its value.
    best_learner_ : Learner
        The learner with that value.
    worst_case_ : WorstCase
        Its guarantee.

    See Also
    --------
    worst_case : Checks the whole pipeline, under any policy.

    Examples
    --------
    >>> from repairkit import Bounds
    >>> learner = Calibrated(SoftAbstention(), eta=0.125)
    >>> learner.prepare(m=64**3, n=64**3, k=64, bounds=Bounds.paper())
    >>> print(f"{learner.best_params_['threshold']:.2f}", learner.worst_case_.is_feasible(0.125))
    0.34 True
    """

    parts: ClassVar[Mapping[str, tuple[type, type]]] = {
        "learner": (Learner, SoftAbstention),
        "assessor": (Assessor, Posterior),
    }

    def __init__(
        self,
        learner: Learner | None = None,
        eta: float | None = None,
        *,
        assessor: Assessor | None = None,
        param: str | None = None,
        param_range: tuple[float, float] | None = None,
    ) -> None:
        self.learner = learner
        self.eta = eta
        self.assessor = assessor
        self.param = param
        self.param_range = param_range

    @property
    def continuous(self) -> bool:  # type: ignore[override]
        """Whether the tuned learner never jumps as M moves."""
        return bool((vars(self).get("best_learner_") or self.clone_part("learner")).continuous)

    def repair(self, evidence: Evidence) -> Values:
        return copy(self.rule_for(evidence)).fit(evidence).fitted_coef()

    def derivative(self, evidence: Evidence) -> Values:
        return copy(self.rule_for(evidence)).derivative(evidence)

    def tuning_range(self, design: Design) -> TuningRange:
        """Return the pipeline that is tuned for such data, with the parameter and its range."""
        learner: Learner = self.clone_part("learner")
        give_allowance(learner, check_real("eta", self.eta, above=0), overwrite=False)
        pipeline = RepairPipeline(learner, self.clone_part("assessor"), design.policy)
        ranges = learner.tunable(design.m, max(design.k, 1), design.bounds)
        names = learner.get_params()
        param = next(iter(ranges), None) if self.param is None else self.param
        if param is None:
            if names or self.param_range is not None:
                raise ValueError(
                    f"{type(learner).__name__} names no parameter to tune, and param=None. Pass "
                    f"param, one of {list(names)}, and param_range=(low, high)."
                )
            return TuningRange(pipeline, None, 0.0, 0.0)
        check_choice(f"param, for {type(learner).__name__},", param, names)
        span = ranges.get(str(param)) if self.param_range is None else self.param_range
        if span is None or not hasattr(span, "__len__") or len(span) != 2:
            raise ValueError(f"param_range must be a pair (low, high) for {param!r}; got {span!r}.")
        low = check_real("param_range[0]", span[0])
        return TuningRange(pipeline, param, low, check_real("param_range[1]", span[1], above=low))

    def solve(self, design: Design) -> Learner:
        eta, tuning = check_real("eta", self.eta, above=0), self.tuning_range(design)
        task = Fingerprint((tuning, design, eta))
        memo = _BUILT_IN if task.is_self_contained else {}
        if task.key not in memo:
            memo[task.key] = tune(tuning, eta, design.space)
        tuned = memo[task.key]
        if tuned.worst.allowance > eta:
            finding = f"{type(tuning.pipeline.learner).__name__} is not feasible"
            if tuning.param:
                finding += f" for any {tuning.param} from {tuning.low:.3g} to {tuning.high:.3g}"
            raise infeasible(finding, eta, design.space, tuned.worst.allowance)
        self.best_params_ = {tuning.param: tuned.value} if tuning.param else {}
        self.worst_case_ = tuned.worst
        learner: Learner = tuning.at(tuned.value).part("learner")
        learner.prepare(*design[:4])
        self.best_learner_ = learner
        return learner.prepared(design[:4])
