import math

import numpy as np
import pytest
from scipy import stats

from repairkit import Bounds, Evaluator, RepairPipeline, Results, SignBlindScenario
from repairkit.assessors import PooledQ, Stein
from repairkit.learners import DiagnosticAbstention
from repairkit.policies import AdaptiveCapped, StopWhenSignClear
from repairkit.risk import Trial, estimate_risk

SMALL = SignBlindScenario(
    c=0.2,
    h=-0.5,
    cheap_variance=lambda r: 1 + r,
    diagnostic_variance=lambda r: 8 * r,
    m=9,
    n=5,
    k=6,
    bounds=Bounds(contamination=0),
)


def figures(pipeline, scenario, **options):
    return estimate_risk(Trial(pipeline, scenario, **options), random_state=0).figures


def test_the_statistics_have_the_law_of_raw_rows():
    rng, size = np.random.default_rng(0), 4000
    log = rng.normal(0.2, 2**0.5, (9, size))
    cheap, diagnostic = rng.normal(0, 1.5**0.5, (5, size)), rng.normal(-0.3, 2, (6, size))
    evidence = SMALL.draw(size, rng)
    for name, raw in {
        "observational_coef": log.mean(0),
        "observational_variance": log.var(0, ddof=1),
        "experimental_variance": (cheap**2).mean(0),
        "experimental_coef": diagnostic.mean(0),
        "experimental_se": stats.sem(diagnostic),
    }.items():
        assert stats.ks_2samp(getattr(evidence, name), raw).pvalue > 1e-3, name


def test_integration_gives_the_closed_forms_and_the_interval_still_covers():
    metrics = {
        "gap": lambda draws: draws.evidence.variance_gap,
        "bias": lambda draws: draws.estimate - draws.truth,
    }
    found = figures(RepairPipeline(assessor=Stein()), SMALL, metrics=metrics, level=0.9)
    assert found["learning_mse"] == pytest.approx(4 / 6, rel=5e-3)
    assert [found["gap"], found["bias"]] == pytest.approx([1.5 - 2, 0], abs=0.02)
    assert found["coverage"] == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize("share", [0, 0.25, 1, 2])
def test_the_gate_misses_by_as_much_as_the_cheap_variance_misstates_the_bias(share):
    scenario = SignBlindScenario(
        h=0.6, cheap_variance=lambda r: 2 + share * r**2, diagnostic_variance=3,
        m=2**40, n=2**40, k=4096,
    )  # fmt: skip
    found = figures(RepairPipeline(DiagnosticAbstention(0.01, gate=False), PooledQ()), scenario)
    assert found["learning_mse"] == pytest.approx(0.36 * (1 - share**0.5) ** 2, abs=1e-4)
    assert scenario.in_bounds == (share == 1)


def test_a_wrong_sign_far_in_the_tail_is_measured():
    scenario = SignBlindScenario(
        h=0.5, cheap_variance=2.25, diagnostic_variance=1, m=2**50, n=2**50, k=1600
    )
    found = figures(RepairPipeline(DiagnosticAbstention(0.01, gate=False), PooledQ()), scenario)
    # A wrong sign puts the report off by 4h² = 1.
    assert found["log_wrong_sign_mse"] == pytest.approx(stats.norm.logsf(20), abs=0.05)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"k": 1}, "k must be a whole number from 2"),
        ({"n": 0}, "n must be a whole number from 1"),
        ({"h": 0}, r"diagnostic_variance\(0\) must be a finite number > 0"),
        ({"cheap_variance": math.nan}, "cheap_variance must be"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        SMALL.replace(**changes)


def test_a_policy_that_assumes_one_variance_refuses_it():
    with pytest.raises(TypeError, match="SignBlindScenario"):
        AdaptiveCapped(StopWhenSignClear()).fit(SMALL).sample(5, 0)


def test_the_evaluator_takes_functions_as_grid_values(tmp_path):
    grid = {
        "h": [0.5],
        "cheap_variance": [2.25],
        "diagnostic_variance": [lambda r: 2 * r, lambda r: 6 * r],
        **{count: [100] for count in "mnk"},
    }
    pipelines = {"mean": RepairPipeline()}
    results = Evaluator(pipelines, grid, scenario=SignBlindScenario, random_state=0).run()
    results.save(tmp_path / "results.json")
    for frame in results.frame, Results.load(tmp_path / "results.json").frame:
        assert frame["learning_mse"].tolist() == pytest.approx([0.01, 0.03], rel=0.01)
