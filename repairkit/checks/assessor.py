"""The contract of an assessor, as a check."""

from collections.abc import Sequence
from functools import partial
from itertools import product

import numpy as np

from repairkit.assessors import Assessor
from repairkit.checks import rules
from repairkit.checks.contract import (
    check_cases,
    checked_instance,
    checked_scenarios,
    must_work,
    require,
)
from repairkit.learners import ClippedMean, FunctionLearner, Learner
from repairkit.model.base_scenario import BaseScenario
from repairkit.model.evidence import Evidence
from repairkit.model.rule_output import agree
from repairkit.model.targets import TARGETS
from repairkit.validation import Values


def check_assessor(
    assessor: Assessor | type[Assessor], *, scenarios: Sequence[BaseScenario] | None = None
) -> None:
    """Test an assessor against the contract that pipelines and the risk engine rely on.

    It must store its parameters untouched, clone and pickle; name a known target; return one
    finite number for each draw; use no hidden randomness or memory of earlier data; and leave the
    learner as it was. It is tried with a continuous learner and with one that abstains. A rule that
    is not vectorised passes, with a `DrawByDrawWarning`. Whether its reports are accurate is a
    question for the `Evaluator`.

    Parameters
    ----------
    assessor : Assessor or subclass of Assessor
        It is left unchanged.
    scenarios : list of Scenario or VectorScenario, optional
        Where to test. By default four states with k from 16 to 4096. The assessor may refuse some
        states or learners with a ValueError, but not all.

    Raises
    ------
    ContractError
        At the first breach, saying what to fix.
    """
    template = checked_instance(assessor, Assessor)
    require(
        callable(template.target) or template.target in TARGETS,
        template,
        f"has target={template.target!r}. Set it to one of {', '.join(map(repr, TARGETS))}.",
    )
    learners = ClippedMean(), FunctionLearner(_repair_if_clear)
    batches = rules.samples(template, checked_scenarios(scenarios, rules.SCENARIOS))
    check_cases(template, product(batches, learners), _try, _check)


def _repair_if_clear(evidence: Evidence) -> Values:
    is_clear = np.abs(evidence.experimental_coef - evidence.reference) > evidence.experimental_se
    return np.where(is_clear, evidence.experimental_coef, evidence.reference)


def _estimate(learner: Learner, assessor: Assessor, evidence: Evidence) -> Values:
    coef = np.array(learner.fit(evidence).coef_)
    estimate = assessor.estimate(evidence, learner)
    require(
        np.array_equal(learner.coef_, coef),
        assessor,
        "changes the learner's coef_. Work on a copy: write a = a - b, and not a -= b.",
    )
    return estimate


def _try(assessor: Assessor, case: tuple[Evidence, Learner]) -> None:
    evidence, learner = case
    _estimate(learner, assessor, evidence[0])


def _check(assessor: Assessor, reused: Assessor, case: tuple[Evidence, Learner]) -> None:
    evidence, learner = case
    _, singly = rules.check_outputs(assessor, "estimate", partial(_estimate, learner), evidence)
    evidence = evidence[0] if singly else evidence
    with must_work(assessor, "in fit or assess", "Those that it inherits are usually enough."):
        require(reused.fit(evidence) is reused, assessor, "must return self from fit.")
        report = reused.assess(learner.fit(evidence))
        expected = assessor.reported(evidence, learner)
        if assessor.stays_in_interval and assessor.target == "gain":
            expected = report.gain_interval.clip(expected)
        require(
            agree(report.estimate, expected),
            assessor,
            "gives another report from fit and assess, after earlier fits, than a new copy gives "
            "from estimate. Assessors that wrap others call only estimate, so put the rule there, "
            "and let it remember nothing.",
        )
