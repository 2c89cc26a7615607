"""What the repair learns."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.optimize import approx_fprime
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from repairkit import ModelRepair, assess_model
from repairkit.uplift.default_correction import _share_to_keep

BIASES = {
    "shift": (lambda X: np.ones(len(X)), "lowers the average effect"),
    "factor": (lambda X: X[:, 0], "narrows the spread"),
    "line": (lambda X: X[:, 3], "relies less on 'x3'"),
    "wave": (lambda X: 1.5 * np.sin(2 * X[:, 3]), "relies less on 'x3'"),
    "product": (lambda X: X[:, 2] * X[:, 3], "relies less on 'x2' with 'x3'"),
    "omission": (lambda X: -X[:, 0], "relies more on 'x0'"),
    "jitter": (lambda X: np.sin(1e4 * X[:, 1]), "smooths out fine detail"),
}


@pytest.mark.parametrize(("bias", "words"), BIASES.values(), ids=BIASES)
def test_each_kind_of_bias_is_removed_and_named(draw, bias, words):
    trial = draw(2000)

    def model(X):
        return trial.effect(X) + bias(X)

    repair = trial.repair(model)
    assert trial.error(repair.predict) < trial.error(model) / 10
    report = repair.assess()
    assert report.verdict == "improved"
    assert words in report.changes


def test_the_changes_claim_no_more_than_is_known(trial):
    def changes(new, X):
        return assess_model(trial.X[:, 0], new, X, trial.y, treatment=trial.t).changes

    assert changes(-trial.X[:, 0], trial.X).endswith(". It depends differently on 'x0'.")
    assert " to 0 and relies less on 'x0'." in changes(np.full(600, 0.1), trial.X)
    assert " It " not in changes(trial.X[:, 1], None)


def test_a_right_model_is_left_almost_alone(draw):
    trials = [draw(seed=seed) for seed in range(15)]
    errors = [trial.error(trial.repair(trial.effect).predict) for trial in trials]
    variance_of_one_coefficient = 4 / 600
    assert np.mean(errors) < 1.2 * variance_of_one_coefficient


def test_a_bias_far_above_the_noise_is_removed_in_full(draw):
    trial = draw(noise=0)
    repair = trial.repair(lambda X: 1000 * trial.biased(X))
    assert trial.error(repair.predict) < 1e-3 * trial.error(repair.model)


def test_a_model_in_percent_adds_no_noise(draw):
    trial = draw(chance=0.2)
    repair = trial.repair(lambda X: 100 * trial.effect(X))
    assert np.mean((repair.predict(trial.X) - trial.effect(trial.X)) ** 2) < 0.15
    widths = [at.assess().coef_interval.width for at in (repair, trial.repair(trial.effect))]
    assert widths[0] == pytest.approx(widths[1], rel=0.05)


@pytest.mark.parametrize("length", [2.5, 3.5, 4.5])
def test_the_cut_of_a_doubtful_change_has_the_slope_that_stein_is_given(length):
    gram, coefs = np.array([[1.0, 0.5], [0.5, 2.0]]), length * np.array([0.5, 0.5])
    share, gradient = _share_to_keep(coefs, gram)
    assert 0.7 <= share + 1e-12 < 0.95
    numerical = approx_fprime(coefs, lambda at: _share_to_keep(at, gram)[0])
    assert gradient == pytest.approx(numerical, abs=1e-6)


def test_a_right_model_stays_right_when_the_outcome_has_almost_no_noise(trial):
    trial.y = (trial.t - 0.5) * trial.effect(trial.X) + 1e-11 * trial.y
    repair = trial.repair(trial.effect, propensity=0.5)
    assert trial.error(repair.predict) < 1e-12
    assert repair.assess().gain_interval == pytest.approx((0, 0), abs=1e-12)


def test_a_long_tailed_column_does_not_make_the_repair_wild(draw):
    """An outcome that is linear in the tail must not pass for an effect of the few rows there."""
    errors = []
    for seed in range(8):
        trial = draw(seed=seed)
        X, people = np.exp(trial.X), np.exp(trial.people)
        y = trial.y + 3 * X[:, 1] + trial.t * (X[:, 0] - trial.X[:, 0])
        repair = ModelRepair(trial.biased).fit(X, y, treatment=trial.t)
        errors.append(np.mean((repair.predict(people) - trial.effect(people)) ** 2))
    assert max(errors) < 0.35


def test_a_few_big_spenders_do_not_pass_for_a_bias():
    """Revenue is mostly 0, and has a long tail that grows with a long-tailed column."""
    excess = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X, t = rng.lognormal(0, 1.3, (1000, 3)), rng.random(1000) < 0.85
        y = (rng.random(1000) < 0.3) * np.sqrt(X[:, 0]) * rng.lognormal(0, 1.2, 1000)
        repair = ModelRepair(no_effect).fit(X, y, treatment=t)
        variance_of_the_average = y.var() / (1000 * 0.85 * 0.15)
        excess.append(np.mean(repair.predict(X) ** 2) / variance_of_the_average)
    assert np.mean(excess) < 1


def test_a_stray_value_does_not_carry_a_slope(draw):
    trial = draw(2000)
    X = trial.X.copy()
    X[0, 0] = 1e6
    repair = ModelRepair(no_effect).fit(X, trial.y, treatment=trial.t)
    assert trial.error(repair.predict) < 0.02


@pytest.mark.parametrize("correction", [None, Ridge()])
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_and_origins_do_not_matter(trial, unit, correction):
    plain = trial.repair(correction=correction)
    moved = ModelRepair(lambda X: unit * trial.biased(X * unit - 7), correction)
    moved.fit((trial.X + 7) / unit, unit * (trial.y + 1e3), treatment=trial.t)
    assert moved.predict((trial.X + 7) / unit) / unit == pytest.approx(plain.predict(trial.X))
    assert np.divide(moved.assess().gain_interval, unit**2) == pytest.approx(
        plain.assess().gain_interval
    )


def test_a_confounded_log_lowers_the_noise_and_adds_no_bias(draw):
    trial, log = draw(), draw(3000, seed=1)
    for rows in (trial, log):
        rows.y += 5 * np.sin(2 * (rows.X[:, 1] + rows.X[:, 3]))
    with_log = trial.repair(log=(log.X, log.y + 3 * log.t, log.t))
    report = with_log.assess()
    assert report.coef_interval.width < 0.6 * trial.repair().assess().coef_interval.width
    assert report.coef_interval.covers(1.0)
    again = trial.repair(log=with_log.log_model_)
    assert np.array_equal(again.predict(trial.X), with_log.predict(trial.X))


def test_columns_that_only_the_log_has_are_left_out(draw):
    trial, log = draw(), draw(100, seed=1)
    trial.X, logged = (pd.DataFrame(at.X, columns=list("abcd")) for at in (trial, log))
    plain, wider = (
        trial.repair(log=(X, log.y, log.t)).predict(trial.X)
        for X in (logged, logged.assign(spend=log.y))
    )
    assert np.array_equal(plain, wider)


def test_a_constant_regressor_moves_the_model_to_the_experiments_average(trial):
    repair = trial.repair(correction=DummyRegressor())
    evidence = repair.assess().evidence
    shift = evidence.experimental_coef - evidence.reference
    assert repair.predict(trial.people) == pytest.approx(trial.biased(trial.people) + shift)


def test_a_random_regressor_is_seeded_and_not_touched(trial):
    forest = ExtraTreesRegressor(2)
    first, second = (trial.repair(correction=forest).predict(trial.X) for _ in range(2))
    assert np.array_equal(first, second)
    assert forest.random_state is None
    assert not hasattr(forest, "estimators_")


@pytest.fixture
def customers():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "region": rng.choice(["north", "south", "east", None], 3000),
            "age": np.where(rng.random(3000) < 0.3, np.nan, rng.normal(40, 9, 3000)),
            "flat": 1.0,
            "unknown": np.nan,
            "name": [f"customer {at}" for at in range(3000)],
        }
    )
    effect, t = 2.0 * (X.region == "south") + X.age.isna(), rng.integers(2, size=3000)
    return X, (t * effect + rng.normal(size=3000)).to_numpy(), t, effect.to_numpy()


def no_effect(X):
    return np.zeros(len(X))


@pytest.mark.parametrize("correction", [None, Ridge()])
def test_levels_and_missing_values_carry_effects(customers, correction):
    X, y, t, effect = customers
    repair = ModelRepair(no_effect, correction).fit(X, y, treatment=t)
    assert np.mean((repair.predict(X) - effect) ** 2) < 0.03
    strangers = X[:2].assign(region="west", age=[1e12, np.inf])
    assert np.abs(repair.predict(strangers)).max() < 2


def test_the_form_of_a_table_does_not_matter(customers):
    X, y, t, _ = customers
    repair = ModelRepair(no_effect).fit(X, y, treatment=t)
    expected = repair.predict(X)
    retyped = X.assign(region=(X.region.str.upper() + " ").astype("category")).astype(
        {"age": "Float64"}
    )
    shuffled_index = pd.Series(y, index=np.arange(len(y))[::-1])
    arms = np.where(t, "mail", "none")
    for table in (retyped, pl.from_pandas(X)):
        other = ModelRepair(no_effect).fit(table, shuffled_index, treatment=arms, treated="mail")
        assert other.predict(table) == pytest.approx(expected)
    assert repair.predict(retyped[X.columns[::-1]][5:6]) == pytest.approx(expected[5:6])


def test_a_regressor_can_pick_columns_by_name(trial):
    X = pd.DataFrame(trial.X, columns=list("abcd"))
    only_c = make_pipeline(make_column_transformer(("passthrough", ["c"])), Ridge())
    repair = ModelRepair(trial.biased, only_c).fit(X, trial.y, treatment=trial.t)
    assert trial.error(repair.predict) < 0.05
