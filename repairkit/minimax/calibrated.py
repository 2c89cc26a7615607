"""A learner that tunes itself to an allowance."""

import hashlib
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, Context
from functools import lru_cache
from typing import Any, ClassVar

from sklearn.base import BaseEstimator, clone

from repairkit.assessors import Assessor, Posterior
from repairkit.composite import Composite
from repairkit.learners import Learner, SoftAbstention
from repairkit.minimax.equivalent_design import matched_design, whole_count
from repairkit.minimax.state_space import StateSpace
from repairkit.minimax.tuning import MARGIN, Tuned, tune
from repairkit.model.bounds import Bounds
from repairkit.model.evidence import Evidence
from repairkit.pipeline import RepairPipeline
from repairkit.policies import FixedDirect, Policy
from repairkit.risk import Trial
from repairkit.validation import Values, check_choice, check_real


class InfeasibleError(ValueError):
    """No value of the tuned parameter keeps the allowance.

    Attributes
    ----------
    least_eta : float
        The least allowance that some value does keep.
    """

    least_eta: float


class Calibrated(Composite, Learner):
    """Tune one parameter of a learner to the least worst-case assessment MSE that is feasible.

    The worst cases are those of `worst_case` under the fixed design: a numerical search, and not
    a proof. They depend on the budget and the bounds, and not on the estimates, so each budget is
    calibrated once. If no value is feasible it raises `InfeasibleError`. A learner without
    parameters is only checked.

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

    def prepare(self, m: float, n: float, k: float, bounds: Bounds) -> None:
        space = StateSpace(whole_count(m), whole_count(n), whole_count(k), bounds)
        self._calibrate(space, FixedDirect())

    def prepare_for(self, evidence: Evidence) -> None:
        self._calibrate_for(evidence)

    def repair(self, evidence: Evidence) -> Values:
        return self._tuned(evidence).repair(evidence)

    def derivative(self, evidence: Evidence) -> Values:
        return self._tuned(evidence).derivative(evidence)

    def _tuned(self, evidence: Evidence) -> Learner:
        if hasattr(self, "best_learner_"):
            return self.best_learner_
        calibrated: Calibrated = clone(self)
        calibrated._calibrate_for(evidence)
        return calibrated.best_learner_

    def _calibrate_for(self, evidence: Evidence) -> None:
        StateSpace.check_bounds(evidence.bounds)
        budget, policy = matched_design(evidence)
        self._calibrate(StateSpace(*budget, evidence.bounds), policy)

    def _calibrate(self, space: StateSpace, policy: Policy) -> None:
        eta = check_real("eta", self.eta, above=0)
        learner: Learner = self.clone_part("learner")
        param, low, high = self._parameter(learner, space)
        if param != "eta" and learner.get_params(deep=False).get("eta", eta) is None:
            learner.set_params(eta=eta)
        pipeline = RepairPipeline(learner, self.clone_part("assessor"), policy)
        task = _Task(pipeline, space, param, low, high, eta)
        tuned = _solve(task)
        if tuned.allowance > eta:
            raise _infeasible(task, tuned)
        self.best_params_ = {param: tuned.value} if param else {}
        self.best_learner_: Learner = task.trial(tuned.value).learner
        self.worst_case_ = tuned.worst

    def _parameter(self, learner: Learner, space: StateSpace) -> tuple[str | None, float, float]:
        ranges = learner.tunable(space.m, max(space.k, 1), space.bounds)
        names = learner.get_params()
        param = next(iter(ranges), None) if self.param is None else self.param
        if param is None:
            if names or self.param_range is not None:
                raise ValueError(
                    f"{type(learner).__name__} names no parameter to tune, and param=None. Pass "
                    f"param, one of {list(names)}, and param_range=(low, high)."
                )
            return None, 0.0, 0.0
        check_choice(f"param, for {type(learner).__name__},", param, names)
        span = ranges.get(str(param)) if self.param_range is None else self.param_range
        if span is None or not hasattr(span, "__len__") or len(span) != 2:
            raise ValueError(f"param_range must be a pair (low, high) for {param!r}; got {span!r}.")
        low = check_real("param_range[0]", span[0])
        return param, low, check_real("param_range[1]", span[1], above=low)


@dataclass
class _Task:
    """A calibration. Two are equal if their settings and their rules' answers to a probe are."""

    pipeline: RepairPipeline
    space: StateSpace
    param: str | None
    low: float
    high: float
    eta: float
    key: Hashable = field(init=False)

    def __post_init__(self) -> None:
        space, settings = self.space, self.pipeline.get_params().items()
        self.key = (
            (space.m, space.n, space.k, space.bounds, self.param, self.low, self.high, self.eta),
            tuple((name, _identity(value)) for name, value in settings),
            self._probe(),
        )

    def trial(self, value: float) -> Trial:
        pipeline = self.pipeline
        if self.param:
            pipeline = clone(pipeline).set_params(**{f"learner__{self.param}": value})
        return Trial(pipeline, self.space.scenario(self.space.corner))

    def _probe(self) -> bytes:
        """Digest what the rules do, since code can be edited without a change of parameters."""
        digest, corner = hashlib.sha256(), self.space.corner
        for value in (self.low, (self.low + self.high) / 2):
            trial = self.trial(value)
            for h in (corner.h, -min(corner.h, self.eta**0.5)):
                moved = trial.at(self.space.scenario(corner._replace(h=h)))
                digest.update(moved.losses(moved.policy.sample(32, 0)).tobytes())
        return digest.digest()

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Task) and self.key == other.key


def _identity(value: Any) -> object:
    if isinstance(value, BaseEstimator):
        return type(value)
    return value if isinstance(value, Hashable) and callable(value) else repr(value)


@lru_cache(maxsize=256)
def _solve(task: _Task) -> Tuned:
    return tune(task.trial, task.low, task.high, task.eta, task.space)


def _infeasible(task: _Task, tuned: Tuned) -> InfeasibleError:
    rounding = Context(prec=3, rounding=ROUND_CEILING)
    least = float(rounding.create_decimal_from_float(tuned.allowance * (1 + MARGIN)))
    space = task.space
    tried = f" for any {task.param} from {task.low:.3g} to {task.high:.3g}" if task.param else ""
    error = InfeasibleError(
        f"{type(task.pipeline.learner).__name__} is not feasible at eta={task.eta:g}{tried}, with "
        f"m={space.m}, n={space.n} and k={space.k}. The least feasible eta is {least:g}."
    )
    error.least_eta = least
    return error
