import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.power import TTestIndPower

from repairkit import Evidence, RepairPipeline, assess_repair
from repairkit.planning import experiment_size


def simulate(doses, effect, sd):
    """Return many experiments with HC3 errors from the hat matrix, and the report's own dof."""
    rng = np.random.default_rng(0)
    design = np.column_stack([np.ones_like(doses), doses])
    inverse = np.linalg.pinv(design)
    hat = design @ inverse
    outcomes = 5 + effect * doses[:, None] + sd * rng.standard_normal((len(doses), 10_000))
    weights = inverse[1] / (1 - np.diag(hat))
    # Symmetric residuals keep the allowance for skew out of the degrees of freedom.
    table = pd.DataFrame({"x": doses, "y": np.resize([1.0, -1.0], len(doses))})
    return Evidence.from_fields(
        observational_coef=3.0,
        observational_se=1e-6,
        experimental_coef=inverse[1] @ outcomes,
        experimental_se=np.sqrt(weights**2 @ (outcomes - hat @ outcomes) ** 2),
        dof=Evidence.from_frames(table, table, treatment="x", outcome="y").dof,
    )


@pytest.mark.parametrize("share", [0.5, 0.1, None])
@pytest.mark.parametrize(
    ("bias", "change", "verdict"),
    [(-3, None, "improved"), (3, 2, "improved"), (0.4, -2.4, "harmed")],
)
def test_simulated_experiments_reach_the_verdict_that_often(bias, change, verdict, share):
    dose_sd = (share * (1 - share)) ** 0.5 if share else 0.8
    size = experiment_size(bias, 2.0, dose_sd=dose_sd, change=change, power=0.7, level=0.9)
    if share:
        doses = 1.0 * (np.arange(size.rows) < round(share * size.rows, 6) // 1)
    else:
        doses = dose_sd * stats.zscore(stats.norm.ppf((np.arange(size.rows) + 0.5) / size.rows))
    evidence = simulate(doses, 3 + bias, 2.0)
    if change is None:
        report = RepairPipeline().fit(evidence).assess(0.9)
    else:
        report = assess_repair(evidence, 3 + change, level=0.9)
    assert size.verdict == verdict
    assert 0.7 <= size.power < 0.78
    # A normal dose is planned for as two arms, which errs on the safe side.
    surplus = np.mean(report.verdict == verdict) - size.power
    assert -0.015 < surplus < (0.015 if share else 0.1)
    assert evidence.experimental_coef.std() == pytest.approx(size.experimental_se, rel=0.06)


def test_a_chosen_change_is_a_t_test_against_the_midpoint():
    per_arm = TTestIndPower().solve_power(0.3 - 0.1, alpha=0.025, power=0.8, alternative="larger")
    # HC3 divides each arm's variance by one row fewer.
    assert experiment_size(0.3, 1.0, change=0.2).rows == pytest.approx(2 * per_arm + 1, abs=1.5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"bias": 0}, "gain is too near 0"),
        ({"change": 2}, "gain is too near 0"),
        ({"change": 0}, "change must not be 0"),
        ({"outcome_sd": -1}, "outcome_sd must be a finite number > 0; got -1"),
        ({"power": 80}, "power must be a finite number > 0 and < 1; got 80"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(ValueError, match=message):
        experiment_size(**{"bias": 1, "outcome_sd": 1} | arguments)
