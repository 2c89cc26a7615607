import pytest

from repairkit import Bounds, RepairPipeline, theory
from repairkit.assessors import CorrectedQ, PooledQ, Posterior, Stein
from repairkit.learners import ClippedMean
from repairkit.minimax import Calibrated, worst_case
from repairkit.planning import plan_budget

#: The paper's class where its noise is largest, and with c known, which is quicker to search.
NARROW = Bounds(c_max=0, h_max=1, tau_min=2.5, tau_max=2.5, contamination=0)
CORRECTED = RepairPipeline(ClippedMean(), CorrectedQ())


def test_matches_the_closed_form_for_the_squared_bias():
    # The MSE of Q is 2τ²/m + 2V²/n at τ = 2.5 and V = 3.5, so Cauchy–Schwarz gives the optimum.
    pipeline = RepairPipeline(ClippedMean(), PooledQ("population"))
    plan = plan_budget(mse=1e-7, observational_price=4, diagnostic_price=50, pipeline=pipeline)
    assert plan.cost == pytest.approx(2 * (2.5 * 2 + 3.5) ** 2 / 1e-7, rel=0.015)
    assert plan.m / plan.n == pytest.approx(2.5 / 2 / 3.5, rel=0.1)
    assert plan.cost == 4 * plan.m + plan.n + 50 * plan.k


@pytest.mark.slow
def test_cost_follows_the_papers_order():
    """The manual shows the same constants at mse=1e-4."""
    mse = 1e-8
    plan = plan_budget(mse=mse, diagnostic_price=100)
    assert 0.98 * mse < plan.worst_case.assessment_mse <= mse
    assert (plan.m + plan.n) * mse / 2 == pytest.approx(47, rel=0.05)
    assert plan.k * mse**0.5 == pytest.approx(4, rel=0.15)
    assert 30 < plan.cost / theory.acquisition_cost(mse, diagnostic_price=100) < 50


def test_no_other_split_of_the_sum_is_better():
    plan = plan_budget(cost=50_000, diagnostic_price=100, pipeline=CORRECTED, bounds=NARROW)
    assert 49_990 < plan.cost <= 50_000
    m, n, k = plan.m, plan.n, plan.k
    for counts in [
        (m + 4000, n - 4000, k),
        (m - 4000, n + 4000, k),
        (m - 1500, n - 1500, k + 30),
        (m + 1500, n + 1500, k - 30),
    ]:
        rival = worst_case(CORRECTED, *counts, NARROW)
        assert rival.assessment_mse > plan.worst_case.assessment_mse


def test_an_allowance_sets_the_least_k():
    plan = plan_budget(mse=1e-2, diagnostic_price=100, eta=0.01, pipeline=CORRECTED)
    assert plan.k == pytest.approx(3.5 / 0.01, rel=0.015)
    assert plan.worst_case.is_feasible(0.01)
    assert 0.97e-2 < plan.worst_case.assessment_mse <= 1e-2


def test_plans_for_a_calibrated_learner():
    pipeline = RepairPipeline(Calibrated(), Posterior())
    options = {"cost": 1e5, "diagnostic_price": 100, "bounds": NARROW}
    plan = plan_budget(eta=0.125, pipeline=pipeline, **options)
    assert pipeline.learner.eta is None
    assert 0.98 * 0.125 < plan.worst_case.learning_mse <= 0.125
    pipeline.set_params(learner__eta=0.125)
    plain = plan_budget(pipeline=CORRECTED, **options)
    at_plain_counts = worst_case(pipeline, plain.m, plain.n, plain.k, NARROW)
    assert plan.worst_case.assessment_mse < at_plain_counts.assessment_mse


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "exactly one of mse and cost"),
        ({"mse": 1, "cost": 9}, "exactly one of mse and cost"),
        ({"mse": 1, "cheap_price": 0}, "cheap_price must be a finite number > 0; got 0"),
        ({"cost": 1}, "cost must be a finite number >= 4; got 1"),
        ({"mse": 1, "target": "gian"}, "target must be one of"),
        ({"mse": 1, "target": "potential", "pipeline": RepairPipeline(None, Stein())}, "target"),
        ({"mse": 1, "bounds": Bounds()}, "bounds must declare"),
        ({"mse": 1, "pipeline": RepairPipeline(Calibrated(), Posterior())}, "eta must be"),
        (
            {"cost": 100, "eta": 1e-3, "pipeline": CORRECTED, "bounds": NARROW},
            "No counts were found",
        ),
        (
            {"mse": 1e-3, "bounds": NARROW.replace(contamination=0.3), "pipeline": CORRECTED},
            "No counts were found",
        ),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(ValueError, match=message):
        plan_budget(**arguments)
