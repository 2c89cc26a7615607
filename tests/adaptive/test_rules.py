"""Caps, the built-in decision rules, and the errors that a custom rule gets."""

import dataclasses
import pickle

import numpy as np
import pytest
from sklearn.base import clone

from repairkit import Bounds, RepairPipeline, Scenario
from repairkit.inference.intervals import experiment_interval
from repairkit.policies import (
    AdaptiveCapped,
    Query,
    Reservoir,
    StopWhenPrecise,
    StopWhenSignClear,
)

SCENARIO = Scenario(h=0.8, m=50, n=20, k=400)


def sample(rule, scenario=SCENARIO, size=500, **options):
    return AdaptiveCapped(rule, **options).fit(scenario).sample(size, 0)


@pytest.mark.parametrize("kind", [AdaptiveCapped, Reservoir])
def test_a_greedy_rule_gets_exactly_its_caps_on_every_path(kind):
    def greedy(history):
        m, n, k = history.rng.integers(1, 90, (3, history.size))
        return Query(observational=m, cheap=n * (history.step > 1), diagnostic=k, dose=-1)

    evidence = kind(greedy).fit(SCENARIO).sample(500, 0)
    assert evidence.budget == (50, 20, 400)
    for count, cap in zip((evidence.m, evidence.n, evidence.k), evidence.budget, strict=True):
        assert (count == cap).all()


def test_k_caps_the_draws_and_evidence_holds_the_sum_of_squared_doses():
    evidence = sample(lambda _: Query(observational=2**90, diagnostic=np.inf, dose=0.5))
    assert (evidence.k == 100).all()
    assert (evidence.dof == 399).all()


@pytest.mark.filterwarnings("ignore:.*asked about each in turn")
def test_a_rule_cannot_edit_what_it_has_spent():
    def cheat(history):
        history.used.diagnostic[:] = 0

    with pytest.raises(ValueError, match="read-only"):
        sample(cheat)


def test_the_first_history_is_the_same_whatever_the_state():
    seen = []

    def spy(history):
        if history.step == 0 and history.size == 500:
            seen.append(pickle.dumps(dataclasses.astuple(history)))
        return Query(observational=50, cheap=20)

    sample(spy)
    sample(spy, SCENARIO.replace(c=0.5, h=-0.1, tau=1, zeta=0.3))
    assert seen[0] == seen[1]


def test_memory_follows_its_path_as_others_stop():
    def stop_at_own_count(history):
        goal = np.arange(2, 2 + history.size) if history.step == 0 else history.memory
        return Query(observational=50, diagnostic=history.used.diagnostic < goal, memory=goal)

    assert sample(stop_at_own_count, size=30).k.tolist() == list(range(2, 32))


def test_paths_without_a_diagnostic_keep_the_reference():
    def skip_half(history):
        return Query(observational=50, cheap=20, diagnostic=400 * (history.reference > 0))

    evidence = sample(skip_half)
    verdict = RepairPipeline().fit(evidence).assess().verdict
    assert 0.4 < (evidence.k == 0).mean() < 0.6
    assert ((verdict == "unchanged") == (evidence.k == 0)).all()


def test_sign_rule_stops_early_exactly_where_the_interval_excludes_the_reference():
    evidence = sample(StopWhenSignClear(0.9), SCENARIO.replace(h=0.2))
    stopped = evidence.k < 400
    assert 0.2 < stopped.mean() < 0.9
    assert not experiment_interval(evidence, 0.1).covers(evidence.reference)[stopped].any()


def test_a_clearance_of_two_ends_with_the_verdict_improved():
    evidence = sample(StopWhenSignClear(clearance=2), SCENARIO.replace(k=10**6, bounds=Bounds()))
    assert (RepairPipeline().fit(evidence).assess().verdict == "improved").all()


@pytest.mark.parametrize("margin", [0.3, 1e-4])
def test_precision_rule_reaches_its_margin_without_much_waste(margin):
    evidence = sample(StopWhenPrecise(margin), SCENARIO.replace(k=2**40), max_steps=300)
    low, high = experiment_interval(evidence, 0.05)
    assert ((high - low) / 2 <= margin * (1 + 1e-9)).all()
    assert np.median(high - low) / 2 > 0.93 * margin


def test_policy_is_an_estimator_with_repeatable_draws():
    pipeline = RepairPipeline(policy=AdaptiveCapped(StopWhenSignClear()))
    pipeline = pickle.loads(pickle.dumps(clone(pipeline).set_params(policy__rule__block=7)))
    first, second = (pipeline.fit(SCENARIO, 3).evidence_ for _ in range(2))
    assert (first.shape, first.adaptive, first.k % 7) == ((), True, 0)
    assert first.experimental_coef == second.experimental_coef


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Query(diagnostic=np.nan), "diagnostic is a whole number >= 0; got NaN at step 0"),
        (Query(cheap=-1), "cheap is a whole number >= 0; got -1"),
        (Query(observational=2.5), "observational is a whole number >= 0; got 2.5"),
        (Query(diagnostic=1, dose=np.nan), "dose is from -1 to 1; got NaN"),
        (Query(diagnostic=1, dose=np.linspace(0, 1.001, 500)), "dose is from -1 to 1; got 1.001"),
        (Query(diagnostic=np.ones((500, 1))), r"shape \(500,\); got shape \(500, 1\)"),
        (Query(cheap="all"), "cheap is numeric; got 'all'"),
        (Query(cheap=1, memory=[1, 2]), r"memory one row for each .* got shape \(2,\)"),
        (Query(diagnostic=400), "stopped with 0 observational draws"),
        (Query(observational=50), "stopped with no cheap draw"),
        (None, r"must return a Query, and Query\(\) to stop; got None"),
    ],
)
def test_a_bad_reply_names_the_rule(reply, message):
    def my_rule(history):
        return reply

    with pytest.raises((ValueError, TypeError), match=f"my_rule .*{message}"):
        sample(my_rule)


def test_a_rule_that_never_finishes_is_named():
    def dawdle(history):
        return Query(cheap=1)

    with pytest.raises(ValueError, match="dawdle did not finish within max_steps=100"):
        AdaptiveCapped(dawdle, max_steps=100).fit(SCENARIO.replace(n=10**9)).sample(2)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (StopWhenSignClear, "rule must be a function or an instance"),
        (StopWhenSignClear(level=95), "level must"),
        (StopWhenSignClear(clearance=0), "clearance must"),
        (StopWhenSignClear(block=0), "block must"),
        (StopWhenPrecise(0.1, growth=-1), "growth must"),
        (StopWhenPrecise(np.nan), "margin must"),
    ],
)
def test_bad_parameters_are_named(rule, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sample(rule)
