"""A risk that is infinite gets a status that says so, and a finite one does not."""

import numpy as np
import pytest

from benchmarks.adaptive_risk import four_steps
from benchmarks.risk_cells import random_cells
from repairkit import Bounds, RepairPipeline, Scenario
from repairkit.assessors import PlugIn
from repairkit.learners import FunctionLearner
from repairkit.policies import AdaptiveCapped, FixedDirect
from repairkit.risk import Trial, estimate_risk


class Sampled(FixedDirect):
    def draw(self, size, rng):
        return super().draw(size, rng)


def james_stein(evidence, floor=-np.inf):
    shift = evidence.experimental_coef - evidence.reference
    return (
        evidence.reference + np.maximum(1 - evidence.experimental_se**2 / shift**2, floor) * shift
    )


def risk(rule, distance, policy=None, rtol=0.01, seed=0):
    scenario = Scenario(h=distance / 100, tau=1, m=10**9, n=10**9, k=10**4, bounds=Bounds())
    trial = Trial(RepairPipeline(FunctionLearner(rule), PlugIn(), policy), scenario)
    return estimate_risk(trial, rtol=rtol, random_state=seed)


@pytest.mark.parametrize("distance", [0, 1, 3, 4.5, 6])
@pytest.mark.parametrize("rtol", [0.1, 0.001])
def test_james_stein_without_the_positive_part_is_infinite(distance, rtol):
    for seed in range(4):
        found = risk(james_stein, distance, rtol=rtol, seed=seed)
        assert (found.status, found.converged) == ("unresolved", False)
        assert "_mse is infinite" in found.reason


@pytest.mark.parametrize("policy", [Sampled(), AdaptiveCapped(four_steps)])
def test_sampling_sees_it_too(policy):
    assert risk(james_stein, 1, policy).status == "unresolved"


@pytest.mark.parametrize("floor", [0, -1000])
def test_a_bounded_loss_is_resolved_however_tall_its_peak(floor):
    assert risk(lambda evidence: james_stein(evidence, floor), 1).status == "ok"


def test_a_pole_that_is_integrable_is_no_alarm():
    """The losses grow as 1/√|M − b|, so their mean is finite."""

    def rule(evidence):
        shift = (evidence.experimental_coef - evidence.reference) / 0.01
        return evidence.reference + 0.01 * abs(shift) ** -0.125

    assert risk(rule, 1).status == "ok"


def test_the_built_in_rules_raise_no_alarm():
    for seed, (_, pipeline, scenario) in enumerate(random_cells(100, 5)):
        assert estimate_risk(Trial(pipeline, scenario), rtol=0.01, random_state=seed).status == "ok"
