"""The contract of a learner, as a check."""

from collections.abc import Sequence

import numpy as np

from repairkit.checks import rules
from repairkit.checks.contract import (
    check_cases,
    checked_instance,
    checked_scenarios,
    must_work,
    require,
)
from repairkit.checks.declarations import check_declarations
from repairkit.learners import Learner
from repairkit.learners.allowance import give_allowance
from repairkit.model.base_scenario import BaseScenario
from repairkit.model.evidence import Evidence
from repairkit.model.rule_output import agree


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

    See Also
    --------
    check_assessor, check_policy : The same for the other components.

    Examples
    --------
    >>> from repairkit.learners import FunctionLearner
    >>> check_learner(FunctionLearner(lambda evidence: evidence.experimental_coef, continuous=True))
    """
    template = checked_instance(learner, Learner)
    default = rules.VECTOR_SCENARIOS if many_effects else rules.SCENARIOS
    batches = rules.samples(template, checked_scenarios(scenarios, default))
    check_cases(template, batches, _try, _check, _offer_allowance)


def _offer_allowance(learner: Learner, evidence: Evidence) -> None:
    give_allowance(learner, 16 / max(evidence.budget[2], 1), overwrite=False)


def _try(learner: Learner, evidence: Evidence) -> None:
    learner.prepare(*evidence.budget, evidence.bounds)
    learner.repair(evidence[0])


def _check(learner: Learner, reused: Learner, evidence: Evidence) -> None:
    coefs, singly = rules.check_outputs(learner, "repair", type(learner).repair, evidence)
    chosen = 0 if singly else slice(None)
    with must_work(learner, "in fit", "The fit that it inherits is usually all it needs."):
        require(reused.fit(evidence[chosen]) is reused, learner, "must return self from fit.")
        require(
            agree(reused.coef_, coefs[chosen]),
            learner,
            "gives another coef_ from fit, after earlier fits, than a new copy gives from prepare "
            "and repair. Stein and the learners that wrap others call only those two, so put the "
            "rule in repair, and let prepare start afresh.",
        )
    if np.any(evidence.has_experiment):
        check_declarations(learner, singly, evidence)
