"""The contract of a learner, as a check."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from repairkit.checks import many_effects as vectors
from repairkit.checks import rules
from repairkit.checks.contract import (
    checked_instance,
    checked_scenarios,
    leaving_no_trace,
    must_work,
    require,
)
from repairkit.checks.jumps import LINES, first_positions, largest_jump
from repairkit.learners import Learner
from repairkit.learners.allowance import give_allowance
from repairkit.model.base_scenario import BaseScenario
from repairkit.model.evidence import Evidence
from repairkit.model.rule_output import agree
from repairkit.model.scenario import Scenario
from repairkit.model.vector_evidence import VectorEvidence
from repairkit.risk.batching import LearnerByDraw


def check_learner(
    learner: Learner | type[Learner],
    *,
    scenarios: Sequence[BaseScenario] | None = None,
    many_effects: bool = False,
) -> None:
    """Test a learner against the contract that pipelines and the risk engine rely on.

    It must store its parameters untouched, clone and pickle; return one finite number for each
    draw; and use no hidden randomness or memory of earlier data. A declared ``continuous``, its own
    ``derivative`` and its ``tunable`` ranges must be true. A rule that is not vectorised passes,
    with a `DrawByDrawWarning`. These are tests on simulated draws, and not proofs.

    Parameters
    ----------
    learner : Learner or subclass of Learner
        It is left unchanged. An ``eta`` that is None is set to 16/k.
    scenarios : list of Scenario or VectorScenario, optional
        Where to test. By default four states with k from 16 to 4096. The learner may refuse some
        with a ValueError, but not all.
    many_effects : bool, default=False
        Whether the default scenarios have many effects: one plain, and one with correlated and
        estimated errors and an untested effect. A learner's own ``jacobian`` is checked there.

    Raises
    ------
    ContractError
        At the first breach, saying what to fix.
    """
    template = checked_instance(learner, Learner)
    refusals, veteran = [], clone(template)
    default = vectors.SCENARIOS if many_effects else rules.SCENARIOS
    for seed, scenario in enumerate(checked_scenarios(scenarios, default)):
        evidence = rules.sample_for(template, scenario, seed)
        fresh = clone(template)
        give_allowance(fresh, 16 / max(scenario.budget[2], 1), overwrite=False)
        veteran.set_params(**clone(fresh).get_params(deep=False))
        with leaving_no_trace(fresh):
            refusals.append(rules.refusal(fresh, "repair", partial(_try, fresh, evidence)))
            if refusals[-1] is None:
                _check_prepared(fresh, veteran, evidence, scenario)
    rules.require_some_accepted(template, refusals)


def _try(learner: Learner, evidence: Evidence) -> None:
    learner.prepare(*evidence.budget, evidence.bounds)
    rules.try_either_way(learner, type(learner).repair, evidence)


def _check_prepared(
    learner: Learner, veteran: Learner, evidence: Evidence, scenario: BaseScenario
) -> None:
    in_batches = rules.takes_batches(learner, type(learner).repair, evidence)
    coefs = rules.check_outputs(learner, "repair", type(learner).repair, evidence, in_batches)
    chosen = slice(None) if in_batches else 0
    with must_work(learner, "in fit", "The fit that it inherits is usually all it needs."):
        require(veteran.fit(evidence[chosen]) is veteran, learner, "must return self from fit.")
        require(
            agree(veteran.coef_, coefs[chosen]),
            learner,
            "gives another coef_ from fit, after earlier fits, than a new copy gives from prepare "
            "and repair. Stein and the learners that wrap others call only those two, so put the "
            "rule in repair, and let prepare start afresh.",
        )
    runner: Any = learner if in_batches else LearnerByDraw(learner)
    if isinstance(evidence, VectorEvidence):
        vectors.check_declarations(learner, runner, evidence)
    elif isinstance(scenario, Scenario) and scenario.k:
        with must_work(learner, "where M is far out", "The risk engine tries every value of M."):
            if learner.continuous:
                _check_continuity(learner, runner, evidence[:LINES])
        if type(learner).derivative is not Learner.derivative:
            _check_derivative(learner, runner, evidence)
        _check_tunable(learner, scenario)


def _check_continuity(learner: Learner, runner: Learner, lines: Evidence) -> None:
    se = np.reshape(lines.experimental_se, (-1, 1))
    # Out to well past the bounds.
    reach = 8 + 2 * min(lines.bounds.coef_max, 1e3 * se.max()) / se
    means = np.reshape(lines.reference, (-1, 1)) + se * first_positions(reach)
    jump = largest_jump(
        lambda at, mean: runner.repair(lines[at].replace(experimental_coef=mean)), means
    )
    require(
        not jump.size > 1e-3 * se.max(),
        learner,
        f"declares continuous=True, but its coefficient jumps by {jump.size:.3g} at "
        f"M={jump.position:.6g}, which would bias Stein. Set continuous=False, or smooth the rule.",
    )


def _check_derivative(learner: Learner, runner: Learner, evidence: Evidence) -> None:
    spread = np.linspace(-4, 4, rules.DRAWS) ** 3 * evidence.experimental_se
    for on in evidence, evidence.replace(experimental_coef=evidence.reference + spread):
        in_batches = rules.takes_batches(learner, type(learner).derivative, on)
        own = rules.check_outputs(learner, "derivative", type(learner).derivative, on, in_batches)
        measured = np.asarray(Learner.derivative(runner, on))
        means = np.asarray(on.experimental_coef)
        errors = np.abs(own - measured) / (1 + np.abs(measured))
        worst = np.argmax(errors)
        # A difference that straddles a kink is wrong itself, so a few may disagree.
        require(
            np.mean(errors > 1e-3) <= 0.01,
            learner,
            f"gives the derivative {own[worst]:.4g} at M={means[worst]:.6g}, where "
            f"the slope of repair is {measured[worst]:.4g}. Correct it, or remove the method.",
        )


def _check_tunable(learner: Learner, scenario: Scenario) -> None:
    with must_work(learner, "in tunable", "Return a dict from parameters to (low, high)."):
        for name, (low, high) in learner.tunable(scenario.m, scenario.k, scenario.bounds).items():
            require(
                name in learner.get_params() and -np.inf < low < high < np.inf,
                learner,
                f"offers {name}={low, high} in tunable. Name one of its parameters, and give "
                "finite ends with low < high.",
            )
