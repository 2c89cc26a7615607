"""Scenarios with many axes, against the moments of a χ² variable."""

import numpy as np
import pytest

from repairkit import RepairPipeline, VectorScenario
from repairkit.assessors import PlugIn
from repairkit.learners import FunctionLearner
from repairkit.risk import Trial, estimate_risk


def risk(rule, d, seed=0, **fields):
    scenario = VectorScenario(theta=np.zeros(d), bias=0.0, experimental_se=1.0, **fields)
    trial = Trial(RepairPipeline(FunctionLearner(rule), PlugIn()), scenario)
    return estimate_risk(trial, rtol=0.01, random_state=seed)


@pytest.mark.parametrize(
    ("d", "status"), [(2, "ok"), (5, "sampled"), (20, "sampled"), (100, "sampled")]
)
def test_the_experiments_own_estimates(d, status):
    """The plug-in report errs by 2χ²(d)/d."""
    found = risk(lambda evidence: evidence.experimental_coef, d)
    assert found.status == status
    for name, truth in (("learning_mse", 1), ("assessment_mse", 4 * (1 + 2 / d))):
        assert abs(found.figures[name] - truth) <= 4 * found.figures[f"{name}_se"], name


def test_a_fitted_proposal_is_unbiased_and_saves_draws():
    """Every effect gets the square of the first estimate, so the report errs by 2M₁²·mean(M)."""

    def rule(evidence):
        return evidence.experimental_coef[..., :1] ** 2 + 0 * evidence.experimental_coef

    runs = [risk(rule, 10, seed) for seed in range(20)]
    for name, truth in (("learning_mse", 3), ("assessment_mse", 4 * (15 + 9 * 3) / 100)):
        scores = [(at.figures[name] - truth) / at.figures[f"{name}_se"] for at in runs]
        assert abs(np.mean(scores)) < 0.8
        assert np.mean(np.abs(scores) < 2) >= 0.8
    # Plain draws of M₁⁴ alone would need (105/9 − 1)/0.01² of them.
    assert np.median([at.draws for at in runs]) < 100_000
