"""Whether a rule can be run on many draws at once, and how to run one that cannot.

A rule's answer on one data set is its definition. A batch is only a faster way to get those
answers, so a user's rule is tried both ways before the engine relies on it.
"""

import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Any, Literal, TypeAlias

import numpy as np

from repairkit.inference.jacobian import Jacobian
from repairkit.learners import Learner
from repairkit.model.evidence import Evidence
from repairkit.model.rule_output import agree, check_shape
from repairkit.model.vector_evidence import VectorEvidence
from repairkit.policies import Policy
from repairkit.risk.hidden_randomness import RandomSources
from repairkit.validation import Array, Values

Respond: TypeAlias = Callable[[Evidence], Values]
#: How a rule's answers to a batch compare with its single ones. If it "summarises" an array, as
#: np.any does, they agree so far, but one rare draw could change a whole batch.
Batching: TypeAlias = Literal["agrees", "summarises", "differs"]

#: Draws in the probe. A rule that summarises an array, or may be random, is tried singly on all
#: of them, which catches a difference in 2% of draws 99 times in 100. Others get the first few.
_PROBE_DRAWS, _SPOT_CHECKS = 256, 8
#: Draws that are tried singly in every batch of a rule that summarises.
_CHECKS_PER_BATCH = 24
#: The probe's spreads, in standard deviations. Risks turn on typical data and on the far tails.
_SPREADS = np.resize([1.0, 30.0, 1.0, 3.0, 1.0, 10.0, 2.0, 100.0], _PROBE_DRAWS)
_WATCHED_FIELDS = ("observational_coef", "experimental_coef", "experimental_variance")


class DrawByDrawWarning(UserWarning):
    """A rule is run on one draw at a time, which is right but slow."""


class _Watched(np.ndarray[Any, Any]):
    """An array that objects to being reduced to one number, as by ``np.all`` or ``np.mean``."""

    def __array_wrap__(self, result: Any, context: Any = None, return_scalar: bool = False) -> Any:
        if not result.ndim:
            raise TypeError("A rule summarised its draws.")
        return result.view(_Watched)

    def __array_function__(self, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
        # Functions such as np.where would return a plain array, which nobody watches.
        result = super().__array_function__(func, types, args, kwargs)
        return result.view(_Watched) if type(result) is np.ndarray and result.ndim else result


@cache
def _probe_points(n_axes: int) -> Array:
    return np.random.default_rng(0).normal(0, _SPREADS, (n_axes, _PROBE_DRAWS))


def probe_evidence(policy: Policy) -> Evidence:
    """Return fixed draws of a fitted policy, which reach far out if it can map points."""
    if not policy.integrable:
        return policy.sample(_PROBE_DRAWS, 0)
    evidence, _ = policy.from_points(_probe_points(policy.n_axes).copy())
    return policy.scenario_.tell(evidence)


def probe_rule(rule: object, respond: Respond, probe: Evidence) -> Batching:
    """Return whether a batch gives a rule's answers. Refuse a rule that has none fixed."""
    sources = RandomSources(rule)
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        batch = None if sources.may_make_its_own else _attempt(respond, _watched(probe))
        count = _PROBE_DRAWS if batch is None else _SPOT_CHECKS
        singles = _answers(respond, islice(probe.each_draw(), count))
        if not singles:
            # A rule that indexes its arrays takes no scalars, but must not mix draws either.
            ones = _answers(respond, (probe[at : at + 1] for at in range(count)))
            singles = {at: answer[0] for at, answer in ones.items()}
        chosen, answers = list(singles), np.array(list(singles.values()))
        batch = _attempt(respond, probe[chosen]) if batch is None else batch[chosen]
        # A rule that refuses every draw is left for the engine, which will report why.
        agrees = not chosen or _same(batch, answers)
        again = {} if agrees else _answers(respond, (probe[at] for at in chosen))
        repeats = not again or _same(list(again.values()), answers)
    if sources.were_used() or not repeats:
        raise ValueError(
            f"{type(rule).__name__} has randomness or memory of its own, so no seed can repeat its "
            "risk. To randomise a rule, declare n_random = 1 on it and call "
            "evidence.random_normal()."
        )
    if not agrees:
        _warn_of_single_draws(rule)
        return "differs"
    return "summarises" if count == _PROBE_DRAWS else "agrees"


def batch_differs(rule: object, respond: Respond, batch: Evidence) -> bool:
    """Return whether draws from all over a batch's range of M get other answers alone."""
    order = np.argsort(np.reshape(batch.experimental_coef, (*batch.shape, -1))[:, 0])
    chosen = order[np.linspace(0, len(order) - 1, _CHECKS_PER_BATCH).astype(int)]
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        together = _attempt(respond, batch)
        if together is None:
            # If it refuses one of the draws alone too, the engine deals with that.
            differs = all(_attempt(respond, draw) is not None for draw in batch.each_draw())
        else:
            singles = _answers(respond, batch[chosen].each_draw())
            answers = np.array(list(singles.values()))
            differs = bool(singles) and not _same(together[chosen[list(singles)]], answers)
    if differs:
        _warn_of_single_draws(rule)
    return differs


def _warn_of_single_draws(rule: object) -> None:
    warnings.warn(
        f"{type(rule).__name__} does not answer a batch as it answers one data set, so it is run "
        "draw by draw. It would be far faster vectorised: np.where for if, np.maximum for max.",
        DrawByDrawWarning,
        stacklevel=3,
    )


def _watched(probe: Evidence) -> Evidence:
    fields = {name: getattr(probe, name) for name in _WATCHED_FIELDS}
    arrays = {name: at.view(_Watched) for name, at in fields.items() if isinstance(at, np.ndarray)}
    return probe.replace(**arrays, check_input=False)


def _attempt(respond: Respond, evidence: Evidence) -> Array | None:
    with suppress(Exception):
        return np.array(respond(evidence))
    return None


def _answers(respond: Respond, draws: Iterable[Evidence]) -> dict[int, Array]:
    """Return the answers to some draws, by position, without those that are refused."""
    attempts = enumerate(_attempt(respond, draw) for draw in draws)
    return {at: answer for at, answer in attempts if answer is not None}


def _same(one: Any, other: Array) -> bool:
    with suppress(TypeError, ValueError):
        return np.shape(one) == other.shape and agree(np.array(one, dtype=float), other)
    return False


def draw_by_draw(respond: Respond, evidence: Evidence) -> Values:
    """Return a rule's answers to a batch, from one draw at a time."""
    if not evidence.shape:
        return respond(evidence)
    return np.array([respond(draw) for draw in evidence.each_draw()])


class LearnerByDraw:
    """Stands for a learner that takes single draws, before an assessor that takes batches."""

    def __init__(self, learner: Learner) -> None:
        self._learner = learner

    def fit(self, evidence: Evidence) -> None:
        self.coef_ = draw_by_draw(self._fit_one, evidence)

    def fitted_coef(self) -> Values:
        return self.coef_

    def repair(self, evidence: Evidence) -> Values:
        return draw_by_draw(self._learner.repair, evidence)

    def derivative(self, evidence: Evidence) -> Values:
        if type(self._learner).derivative is Learner.derivative:
            # The central difference then shifts the whole batch, which is quicker.
            return Learner.derivative(self, evidence)  # type: ignore[arg-type]
        return draw_by_draw(self._learner.derivative, evidence)

    def jacobian(self, evidence: VectorEvidence) -> Jacobian:
        matrices = draw_by_draw(self._dense_jacobian, evidence)
        return Jacobian.of_matrix(np.asarray(matrices))

    def _dense_jacobian(self, draw: Any) -> Array:
        return self._learner.jacobian(draw).dense()

    def _fit_one(self, draw: Evidence) -> Values:
        self._learner.fit(draw)
        return check_shape(self._learner, "repair", self._learner.fitted_coef(), draw.coef_shape)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._learner, name)

    def __repr__(self) -> str:
        return repr(self._learner)
