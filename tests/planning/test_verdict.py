import numpy as np
import pytest
from statsmodels.stats.power import TTestIndPower

from repairkit import Evidence, RepairPipeline, assess_repair
from repairkit.planning import experiment_size


@pytest.mark.parametrize(
    ("bias", "change", "verdict"),
    [(-1.5, None, "improved"), (1.5, 1.0, "improved"), (0.2, -1.2, "harmed")],
)
def test_simulated_experiments_reach_the_verdict_that_often(bias, change, verdict):
    size = experiment_size(bias, 2.0, dose_sd=0.8, change=change, power=0.7, level=0.9)
    rng, rows = np.random.default_rng(0), size.rows
    doses = np.linspace(-1, 1, rows)
    doses *= 0.8 / doses.std()
    outcomes = 5 + (3 + bias) * doses[:, None] + 2.0 * rng.standard_normal((rows, 20_000))
    (slopes, _), energies, *_ = np.polyfit(doses, outcomes, 1, full=True)
    evidence = Evidence.from_fields(
        observational_coef=3.0,
        observational_se=1e-6,
        experimental_coef=slopes,
        experimental_se=np.sqrt(energies / (rows - 2) / (doses @ doses)),
        dof=rows - 2,
    )
    if change is None:
        report = RepairPipeline().fit(evidence).assess(0.9)
    else:
        report = assess_repair(evidence, 3 + change, level=0.9)
    assert size.verdict == verdict
    assert 0.7 <= size.power < 0.72
    assert np.mean(report.verdict == verdict) == pytest.approx(size.power, abs=0.012)
    assert slopes.std() == pytest.approx(size.experimental_se, rel=0.02)


def test_a_chosen_change_is_a_t_test_against_the_midpoint():
    per_arm = TTestIndPower().solve_power(0.3 - 0.1, alpha=0.025, power=0.8, alternative="larger")
    assert experiment_size(0.3, 1.0, change=0.2).rows == np.ceil(2 * per_arm)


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
