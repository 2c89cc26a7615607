"""What learners and assessors share: one finite number for each draw, from that draw alone."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from repairkit.checks.contract import ContractError, must_work, pickled_copy, require
from repairkit.model.base_scenario import BaseScenario
from repairkit.model.bounds import Bounds
from repairkit.model.evidence import Evidence
from repairkit.model.rule_output import check_finite, check_shape
from repairkit.model.scenario import Scenario
from repairkit.risk.batching import Batching
from repairkit.risk.rule_code import Suspicion
from repairkit.rule_parts import count_random_normals
from repairkit.validation import Array, Values

#: Gives a rule's raw output on some evidence.
Respond: TypeAlias = Callable[[Any, Evidence], Values]

SCENARIOS = (
    Scenario(h=0.5, m=4096, n=4096, k=64),
    Scenario(c=-0.4, h=0.0, tau=1.0, m=4096, n=4096, k=64),
    Scenario(c=0.9, h=0.9, zeta=0.05, m=128, n=128, k=16, bounds=Bounds.paper(0.1)),
    Scenario(c=0.2, h=-0.06, m=4096**3, n=4096**3, k=4096),
)
DRAWS = 256


def sample_for(rule: Any, scenario: BaseScenario, seed: int) -> Evidence:
    """Return a batch to try a rule on, with the random variables that it declares."""
    rng = np.random.default_rng(seed)
    evidence = scenario.tell(scenario.draw(DRAWS, rng))
    return evidence.with_random_normals(count_random_normals(rule), rng)


def require_some_accepted(rule: Any, refusals: Sequence[ValueError | None]) -> None:
    """Allow a rule to refuse a case with a ValueError, but not every case."""
    if all(refusals):
        raise ContractError(
            f"{type(rule).__name__} refuses every scenario that was tried ({refusals[0]}). Fix "
            "that error, or pass scenarios= that it takes."
        ) from refusals[0]


def refusal(rule: Any, method: str, attempt: Callable[[], Any]) -> ValueError | None:
    """Return the ValueError with which a rule declines a case, if it does."""
    advice = "It may use its parameters and its arguments, and refuses with a ValueError."
    with must_work(rule, f"in {method}", advice):
        try:
            attempt()
        except ValueError as error:
            return error
    return None


def try_either_way(rule: Any, respond: Respond, evidence: Evidence) -> None:
    """Raise only what a rule raises for a batch and for one data set. Less is no refusal."""
    try:
        respond(rule, evidence)
    except Exception:
        respond(rule, evidence[0])


def takes_batches(rule: Any, respond: Respond, evidence: Evidence) -> bool:
    """Return whether the engine would run a rule in batches. If not, warn as the engine does."""
    watched = Batching(suspicion=Suspicion.STRONG)
    return not watched.after(evidence, rule, partial(respond, rule)).singly


def check_outputs(
    rule: Any, method: str, respond: Respond, evidence: Evidence, in_batches: bool
) -> Array:
    """Check a rule's outputs on one data set and on many, and return the latter."""

    def output(of: Any, on: Evidence) -> Array:
        if on.shape and not in_batches:
            return np.array([output(of, draw) for draw in on.each_draw()])
        step = "on a batch of draws" if on.shape else "on one data set"
        advice = "The fields of one data set are scalars, so do not index them or take their len."
        with must_work(rule, step, advice):
            values = respond(of, on)
        name = "coef_shape" if on.effect_shape and method != "estimate" else "shape"
        with must_work(rule, step, f"Return one finite number for each draw, in evidence.{name}."):
            values = check_shape(rule, method, values, getattr(on, name))
            return np.array(check_finite(rule, method, values))

    output(rule, evidence[0])
    outputs = output(rule, evidence)
    require(
        np.array_equal(outputs, output(rule, evidence)),
        rule,
        f"gives two answers on the same evidence. {method} must use no memory, and no randomness "
        "but evidence.random_normal().",
    )
    require(
        np.array_equal(outputs, output(pickled_copy(rule), evidence)),
        rule,
        "answers differently once it is pickled. __getstate__ must keep all that it uses.",
    )
    return outputs
