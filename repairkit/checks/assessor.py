"""The contract of an assessor, as a check."""

from collections.abc import Sequence
from functools import partial
from itertools import product

import numpy as np
from sklearn.base import clone

from repairkit.assessors import Assessor
from repairkit.checks import rules
from repairkit.checks.contract import (
    checked_instance,
    checked_scenarios,
    leaving_no_trace,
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
    cases = product(checked_scenarios(scenarios, rules.SCENARIOS), learners)
    refusals, veteran = [], clone(template)
    for seed, (scenario, learner) in enumerate(cases):
        evidence = rules.sample_for(template, scenario, seed)
        fresh, respond = clone(template), partial(_estimate, learner)
        with leaving_no_trace(fresh):
            attempt = partial(rules.try_either_way, fresh, respond, evidence)
            refusals.append(rules.refusal(fresh, "estimate", attempt))
            if refusals[-1] is None:
                in_batches = rules.takes_batches(fresh, respond, evidence)
                rules.check_outputs(fresh, "estimate", respond, evidence, in_batches)
                evidence = evidence if in_batches else evidence[0]
                _check_assess(fresh, veteran, learner.fit(evidence), evidence)
    rules.require_some_accepted(template, refusals)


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


def _check_assess(
    assessor: Assessor, veteran: Assessor, learner: Learner, evidence: Evidence
) -> None:
    with must_work(assessor, "in fit or assess", "Those that it inherits are usually enough."):
        require(veteran.fit(evidence) is veteran, assessor, "must return self from fit.")
        report, expected = veteran.assess(learner), assessor.reported(evidence, learner)
        if assessor.stays_in_interval and assessor.target == "gain":
            expected = report.gain_interval.clip(expected)
        require(
            agree(report.estimate, expected),
            assessor,
            "gives another report from fit and assess, after earlier fits, than a new copy gives "
            "from estimate. Assessors that wrap others call only estimate, so put the rule there, "
            "and let it remember nothing.",
        )
