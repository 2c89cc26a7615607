"""The gain interval holds under adaptive sampling, where the fixed design's does not."""

import inspect
from functools import cache

import numpy as np
import pytest

from repairkit import Bounds, RepairPipeline, Scenario, learners
from repairkit.assessors import PlugIn
from repairkit.policies import AdaptiveCapped, Query

SCENARIO = Scenario(h=0, m=10**4, n=4, k=300)


def peek(history):
    is_clear = np.abs(history.experimental_coef) > 2 * history.experimental_se
    return Query(observational=10**4, cheap=4, diagnostic=~is_clear)


def freeze_when_ahead(history):
    """Never stop, but turn the dose down while M looks large, so that it stays so."""
    is_ahead = np.abs(history.experimental_coef) > 2 * history.experimental_se
    return Query(observational=10**4, cheap=4, diagnostic=1, dose=np.where(is_ahead, 0.01, -1))


@cache
def draws(rule):
    return AdaptiveCapped(rule).fit(SCENARIO).sample(4000, 0)


def every_learner():
    for name in learners.__all__:
        kind = getattr(learners, name)
        if kind is learners.FunctionLearner:
            yield kind(lambda evidence: 2 * evidence.reference - evidence.experimental_coef)
        elif inspect.isclass(kind) and not inspect.isabstract(kind):
            yield kind(eta=0.1) if "eta" in kind().get_params() else kind()


def coverage(learner, evidence):
    report = RepairPipeline(learner, PlugIn()).fit(evidence).assess()
    gain = (SCENARIO.theta - evidence.reference) ** 2 - (SCENARIO.theta - report.coef) ** 2
    return report.gain_interval.covers(gain).mean()


@pytest.mark.parametrize("rule", [peek, freeze_when_ahead])
@pytest.mark.parametrize(
    "learner", list(every_learner()), ids=lambda learner: type(learner).__name__
)
def test_interval_covers_the_realized_gain(learner, rule):
    assert coverage(learner, draws(rule)) >= 0.95


@pytest.mark.parametrize("rule", [peek, freeze_when_ahead])
def test_the_fixed_designs_interval_does_not(rule):
    plain = draws(rule).replace(adaptive=False, bounds=Bounds())
    assert coverage(learners.ClippedMean(), plain) < 0.8


def test_interval_holds_when_the_rule_stops_at_its_first_miss():
    def hunt(history):
        misses = np.abs(history.experimental_coef - SCENARIO.theta) > history.margin()
        return Query(observational=10**4, diagnostic=~misses)

    assert 0.95 <= coverage(learners.ClippedMean(), draws(hunt)) < 0.99
