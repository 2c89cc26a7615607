"""Whether a rule can be run on many draws at once, and how to run one that cannot.

A rule's answer on one data set is its definition. A batch is only a faster way to get those
answers, so a user's rule is tried both ways before the engine relies on it.
"""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from repairkit.fingerprint import Fingerprint
from repairkit.inference.jacobian import Jacobian
from repairkit.learners import Learner
from repairkit.model.evidence import Evidence
from repairkit.model.rule_output import agree, check_shape
from repairkit.model.vector_evidence import VectorEvidence
from repairkit.policies import Policy
from repairkit.risk.hidden_randomness import RandomSources
from repairkit.risk.rule_code import Suspicion, suspicion_of
from repairkit.validation import Array, Values

Respond: TypeAlias = Callable[[Evidence], Values]

#: Draws in the probe. A rule under strong suspicion is tried singly on all of them, which catches
#: a difference in 2% of draws 99 times in 100. Others get the first few.
_PROBE_DRAWS, _SPOT_CHECKS = 256, 4
#: Draws of every batch that are tried singly too. A guard on a batch changes most of its answers.
_CHECKS_PER_BATCH = {Suspicion.SLIGHT: 3, Suspicion.STRONG: 24}
#: The probe's spreads, in standard deviations. Risks turn on typical data and on the far tails.
_SPREADS = np.resize([1.0, 30.0, 1.0, 3.0, 1.0, 10.0, 2.0, 100.0], _PROBE_DRAWS)
#: The cases that have passed the probe, which need not be tried again.
_CLEARED: set[object] = set()


class Batching(NamedTuple):
    """Whether a rule is run draw by draw, and if not, how closely its batches are watched."""

    singly: bool = False
    suspicion: Suspicion = Suspicion.NONE

    def after(self, batch: Evidence, rule: object, respond: Respond) -> "Batching":
        """Return how to run the rule on this batch and on later ones."""
        if self.suspicion and _batch_differs(respond, batch, _CHECKS_PER_BATCH[self.suspicion]):
            return _one_by_one(rule)
        return self


class DrawByDrawWarning(UserWarning):
    """A rule is run on one draw at a time, which is right but slow."""


@cache
def _probe_points(n_axes: int) -> Array:
    return np.random.default_rng(0).normal(0, _SPREADS, (n_axes, _PROBE_DRAWS))


def _probe_evidence(policy: Policy) -> Evidence:
    """Return fixed draws of a fitted policy, which reach far out if it can map points."""
    if not policy.integrable:
        return policy.sample(_PROBE_DRAWS, 0)
    evidence, _ = policy.from_points(_probe_points(policy.n_axes).copy())
    return policy.scenario_.tell(evidence)


def probe_rule(rule: object, respond: Respond, policy: Policy) -> Batching:
    """Return how a rule must be run under a fitted policy. Refuse one with no fixed answers."""
    reach = Fingerprint(rule)
    suspicion, scenario = suspicion_of(reach), policy.scenario_
    # Only a rule that branches can act otherwise at another budget.
    budget = scenario.budget if suspicion else None
    case = reach.key, type(policy), policy.integrable, type(scenario), budget
    if case in _CLEARED:
        return Batching(suspicion=suspicion)
    probe, sources = _probe_evidence(policy), RandomSources(reach)
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        batch = None if suspicion is Suspicion.STRONG else _attempt(respond, probe)
        count = _PROBE_DRAWS if batch is None else _SPOT_CHECKS
        chosen, answers = _single_answers(respond, probe, range(count))
        batch = _attempt(respond, probe[chosen]) if batch is None else batch[chosen]
        # A rule that refuses every draw is left for the engine, which will report why.
        agrees = not chosen or _same(batch, answers)
        repeats = agrees or _same(_single_answers(respond, probe, chosen)[1], answers)
    if sources.were_used() or not repeats:
        raise ValueError(
            f"{type(rule).__name__} has randomness or memory of its own, so no seed can repeat its "
            "risk. To randomise a rule, declare n_random = 1 on it and call "
            "evidence.random_normal()."
        )
    if agrees and chosen and suspicion < Suspicion.STRONG:
        _CLEARED.add(case)
    return Batching(suspicion=suspicion) if agrees else _one_by_one(rule)


def _batch_differs(respond: Respond, batch: Evidence, checks: int) -> bool:
    """Return whether any of ``checks`` draws from all over a batch gets another answer alone."""
    chosen = [at * batch.shape[0] // (2 * checks) for at in range(1, 2 * checks, 2)]
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        together = _attempt(respond, batch)
        if together is None or together.shape[:1] != batch.shape:
            # If it refuses one of the draws alone too, the engine deals with that.
            return all(_attempt(respond, draw) is not None for draw in batch.each_draw())
        chosen, answers = _single_answers(respond, batch, chosen)
        return bool(chosen) and not _same(together[chosen], answers)


def _one_by_one(rule: object) -> Batching:
    warnings.warn(
        f"{type(rule).__name__} does not answer a batch as it answers one data set, so it is run "
        "draw by draw. It would be far faster vectorised: np.where for if, np.maximum for max.",
        DrawByDrawWarning,
        stacklevel=3,
    )
    return Batching(singly=True)


def _attempt(respond: Respond, evidence: Evidence) -> Array | None:
    with suppress(Exception):
        return np.array(respond(evidence))
    return None


def _single_answers(
    respond: Respond, batch: Evidence, positions: Sequence[int]
) -> tuple[list[int], Array]:
    """Return which of some draws the rule accepts alone, and its answers to them."""
    attempts = {at: _attempt(respond, batch[at]) for at in positions}
    answers = {at: answer for at, answer in attempts.items() if answer is not None}
    if not answers:
        # A rule that indexes its arrays takes no scalars, but must not mix draws either.
        attempts = {at: _attempt(respond, batch[at : at + 1]) for at in positions}
        answers = {at: answer[0] for at, answer in attempts.items() if answer is not None}
    return list(answers), np.array(list(answers.values()))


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
