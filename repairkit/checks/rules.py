"""What learners and assessors share: one finite number for each draw, from that draw alone."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from repairkit.checks.contract import must_work, pickled_copy, require
from repairkit.model.base_scenario import BaseScenario
from repairkit.model.bounds import Bounds
from repairkit.model.evidence import Evidence
from repairkit.model.rule_output import check_finite, check_shape
from repairkit.model.scenario import Scenario
from repairkit.model.vector_scenario import VectorScenario
from repairkit.risk.batching import Batching, draw_by_draw
from repairkit.risk.rule_code import Suspicion
from repairkit.rule_parts import count_random_normals
from repairkit.validation import Array, Values

#: Gives a rule's raw output on some evidence.
Method: TypeAlias = Callable[[Any, Evidence], Values]

SCENARIOS = (
    Scenario(h=0.5, m=4096, n=4096, k=64),
    Scenario(c=-0.4, h=0.0, tau=1.0, m=4096, n=4096, k=64),
    Scenario(c=0.9, h=0.9, zeta=0.05, m=128, n=128, k=16, bounds=Bounds.paper(0.1)),
    Scenario(c=0.2, h=-0.06, m=4096**3, n=4096**3, k=4096),
)
VECTOR_SCENARIOS = (
    VectorScenario(theta=range(8), bias=1.0, experimental_se=np.geomspace(0.5, 2, 8)),
    VectorScenario(
        theta=(3, -1, 2, 5, 0),
        bias=(0, 0, 4, 0.5, 0),
        experimental_se=(1, np.inf, 0.5, 1, 2),
        observational_se=0.2,
        correlation=0.5,
        dof=10,
        importance=(4, 1, 1, 2, 1),
        features=(0, 1, 1, 0, 1),
    ),
)
DRAWS = 256


def samples(rule: Any, scenarios: Iterable[BaseScenario]) -> Iterator[Evidence]:
    """Yield a batch from each scenario, with the random variables that the rule declares."""
    rng = np.random.default_rng(0)
    for scenario in scenarios:
        evidence = scenario.tell(scenario.draw(DRAWS, rng))
        yield evidence.with_random_normals(count_random_normals(rule), rng)


def check_outputs(
    rule: Any, method: str, respond: Method, evidence: Evidence
) -> tuple[Array, bool]:
    """Check a rule's outputs on many draws. Return them, and whether it must take draws singly."""
    watched = Batching(suspicion=Suspicion.STRONG)
    singly = watched.after(evidence, rule, partial(respond, rule)).singly

    def output(of: Any, on: Evidence) -> Values:
        name = "shape" if method == "estimate" else "coef_shape"
        with must_work(rule, f"in {method}", f"Return finite numbers, in evidence.{name}."):
            values = check_shape(rule, method, respond(of, on), getattr(on, name))
            return check_finite(rule, method, values)

    def outputs(of: Any) -> Array:
        answer = partial(output, of)
        return np.array(draw_by_draw(answer, evidence) if singly else answer(evidence))

    first = outputs(rule)
    require(
        np.array_equal(first, outputs(rule)),
        rule,
        f"gives two answers on the same evidence. {method} must use no memory, and no randomness "
        "but evidence.random_normal().",
    )
    require(
        np.array_equal(first, outputs(pickled_copy(rule))),
        rule,
        "answers differently once it is pickled. __getstate__ must keep all that it uses.",
    )
    return first, singly
