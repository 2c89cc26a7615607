"""The steps that move points to where they count, against closed forms."""

import numpy as np
import pytest
from scipy import stats

from repairkit import Bounds, RepairPipeline, Scenario
from repairkit.assessors import PlugIn
from repairkit.learners import FunctionLearner
from repairkit.risk import Trial, estimate_risk
from repairkit.risk.crowding import fit_bends
from repairkit.risk.integrand import Integrand
from repairkit.risk.ray_search import Event
from repairkit.risk.sliding import slide
from repairkit.risk.survey import survey

# With a huge m the axes are the errors of M, V̂, ĉ and τ̂, and M has a standard error of 0.1.
STATE = Scenario(h=0, tau=1, m=2**60, n=2**40, k=100, bounds=Bounds())


def trial_of(rule):
    return Trial(RepairPipeline(FunctionLearner(rule), PlugIn()), STATE)


@pytest.mark.parametrize("edge", [-2.5, 1.0, 2.0])
def test_a_bend_crowds_an_event_and_keeps_every_probability(edge):
    pilot = np.random.default_rng(0).standard_normal((3, 20_000))
    (bend,) = fit_bends(pilot, 1.0 * (pilot[1] / edge > 1))
    assert bend.axis == 1

    normals = np.tile(stats.norm.ppf((np.arange(10**5) + 0.5) / 10**5), (3, 1))
    log_weights = normals[1] ** 2 / 2
    bend.apply(normals, log_weights)
    weights = np.exp(log_weights - normals[1] ** 2 / 2)
    for cut in -3, -1, 0.5, edge, 3:
        assert np.mean(weights * (normals[1] > cut)) == pytest.approx(stats.norm.sf(cut), abs=1e-4)
    assert np.mean(normals[1] / edge > 1) > 0.45


def test_a_jump_in_a_tail_is_integrated_with_honest_errors():
    trial = trial_of(lambda e: 1.0 * (e.experimental_coef > 0.28))
    found = [estimate_risk(trial, rtol=2e-4, random_state=seed).figures for seed in range(20)]
    errors = [(at["learning_mse"] - stats.norm.sf(2.8)) / at["learning_mse_se"] for at in found]
    assert np.mean(np.abs(errors) < 2) >= 0.85
    assert np.abs(errors).max() < 4


def test_a_point_slides_to_the_corner_of_its_event():
    def rule(e):
        return 1.0 * ((e.experimental_coef > 3) & (e.variance_gap > 5 * e.variance_gap_se))

    start = Event(np.array([30.1, 30.1, 0, 0]), -(30.1**2), [0])
    integrand = Integrand(trial_of(rule))
    slid = slide(integrand, survey(integrand), start)
    assert slid.point == pytest.approx([30.1, 5.3, 0, 0], abs=0.3)
