"""The estimates and intervals, against formulas written out and against the truth."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

from repairkit import Evidence, ModelRepair, Report, assess_model
from repairkit.plotting import CalibrationDisplay, ReportDisplay
from repairkit.uplift.experiment import Experiment
from repairkit.uplift.payoffs import mean_of


def test_scores_are_the_doubly_robust_ones():
    rng = np.random.default_rng(0)
    y, m0, m1 = rng.normal(size=(3, 20))
    t, p = rng.integers(2, size=20), rng.uniform(0.1, 0.9, 20)
    expected = m1 - m0 + t * (y - m1) / p - (1 - t) * (y - m0) / (1 - p)
    experiment = Experiment(y, t, p, np.full(20, 0.05))
    assert experiment.scores(p * m1 + (1 - p) * m0, m1 - m0) == pytest.approx(expected)


def test_a_weighted_clustered_mean_matches_statsmodels():
    rng = np.random.default_rng(0)
    values, weights, clusters = rng.normal(size=200), rng.random(200), np.arange(200) % 25
    experiment = Experiment(values, values, values, weights / weights.sum(), clusters)
    fit = sm.WLS(values, np.ones(200), weights).fit(
        cov_type="cluster", cov_kwds={"groups": clusters}
    )
    mean = mean_of(values, experiment)
    assert (mean.terms.estimate, mean.standard_error) == pytest.approx((*fit.params, *fit.bse))


def test_two_fixed_models_get_their_closed_form_gains(draw):
    trial = draw(40_000, chance=0.3)
    old, new = trial.effect(trial.X) + 1, trial.effect(trial.X)
    report = assess_model(old, new, trial.X, trial.y, treatment=trial.t, cost=1, level=0.999)
    # The old model also treats where -1 < x0 < 0, and loses the integral of x there.
    wasted = (1 - np.exp(-0.5)) / np.sqrt(2 * np.pi)
    for (_, interval), truth in (
        ((report.estimate, report.gain_interval), 1.0),
        (report.over_constant, 1.0),
        (report.targeting, wasted),
    ):
        assert interval.covers(truth)
        assert interval.width < 0.3 * truth
    verdicts = [
        assess_model(new, at, None, trial.y, treatment=trial.t).verdict for at in (old, new)
    ]
    assert verdicts == ["harmed", "unchanged"]


@pytest.mark.parametrize(
    ("correction", "is_right"),
    [(None, False), (None, True), (Ridge(), True), (DecisionTreeRegressor(max_depth=2), False)],
)
def test_intervals_cover_the_gain_of_the_model_that_predicts(draw, correction, is_right):
    covered = []
    for seed in range(40):
        trial = draw(300, seed, chance=0.3)
        old = trial.effect if is_right else trial.biased
        repair = trial.repair(old, correction, propensity=0.3)
        report, new = repair.assess(cost=1), repair.predict(trial.people)
        error = np.mean((new - trial.effect(trial.people)) ** 2)
        switched = 1 * (new > 1) - (old(trial.people) > 1)
        constant = trial.error(lambda X, report=report: report.evidence.experimental_coef)
        covered.append(
            [
                report.gain_interval.covers(trial.error(old) - error),
                report.over_constant.interval.covers(constant - error),
                report.targeting.interval.covers(np.mean(switched * trial.people[:, 0])),
            ]
        )
    assert np.sum(covered, axis=0).min() >= 35


@pytest.mark.parametrize("correction", [None, Ridge()])
def test_fitting_noise_does_not_count_as_a_gain(draw, correction):
    """Taken at face value, the rows say that every such fit gained."""
    estimates, gains = [], []
    for seed in range(40):
        trial = draw(300, seed)
        repair = trial.repair(trial.effect, correction)
        estimates.append(repair.assess().estimate)
        gains.append(-trial.error(repair.predict))
    misses = np.subtract(estimates, gains)
    assert abs(misses.mean()) < 3 * misses.std() / np.sqrt(40)
    assert np.mean(estimates) < 0


def test_a_change_in_one_direction_pays_nothing_for_its_length(trial):
    """With no columns the repair is a shift, and gets the interval of one fixed beforehand."""
    X, flat = np.empty((600, 0)), np.full(600, 1.3)
    repair = ModelRepair(lambda X: flat).fit(X, trial.y, treatment=trial.t)
    own, fixed = (
        repair.assess(),
        assess_model(flat, repair.predict(X), X, trial.y, treatment=trial.t),
    )
    assert own.gain_interval.high == pytest.approx(fixed.gain_interval.high, rel=0.02)
    paid = fixed.estimate - own.estimate
    assert 0 < fixed.gain_interval.low - own.gain_interval.low < 0.3 * paid


def test_a_small_arm_that_shows_no_long_tail_borrows_it_from_the_other():
    rng = np.random.default_rng(0)
    t, flat = np.arange(1000) >= 50, np.zeros(1000)
    y = np.where(t, rng.lognormal(0, 1.5, 1000), rng.uniform(0, 6, 1000))
    report = assess_model(flat, flat + 1, None, y, treatment=t)
    from_tables = Evidence.from_frames(
        None, pd.DataFrame({"y": y, "t": t}), outcome="y", treatment="t", reference=0
    )
    assert report.evidence.dof == pytest.approx(from_tables.dof, rel=0.3)
    assert report.evidence.dof < 10


def test_one_outlier_does_not_swamp_the_estimate(draw):
    trial = draw(300)
    trial.y[np.argmax(trial.X[:, 2])] += 300
    repair = trial.repair()
    report, gain = repair.assess(), trial.error(trial.biased) - trial.error(repair.predict)
    assert report.gain_interval.covers(gain)
    assert abs(report.estimate - gain) < 20


@pytest.mark.parametrize("correction", [None, Ridge()])
def test_copies_of_a_row_in_one_cluster_add_no_precision(draw, correction):
    trial, rows = draw(1500), np.repeat(np.arange(1500), 3)
    copied = ModelRepair(trial.biased, correction)
    copied.fit(trial.X[rows], trial.y[rows], treatment=trial.t[rows], cluster=rows)
    once, thrice = trial.repair(correction=correction).assess(), copied.assess()
    assert thrice.gain_interval == pytest.approx(once.gain_interval, rel=0.05)
    assert "4,500 rows in 1,500 clusters" in " ".join(thrice.page().remarks)


def test_weights_choose_the_population(draw):
    trial = draw(5000)
    report = trial.repair(weights=np.exp(trial.X[:, 0] / 2)).assess(level=0.99)
    # Those weights move the mean of x0 from 0 to 1/2.
    assert report.coef_interval.covers(1.5)
    assert not report.coef_interval.covers(1.3)
    assert "weights" in report.population


def test_chances_that_vary_are_allowed_for(draw):
    trial = draw(4000)
    chance = np.where(trial.X[:, 0] > 0, 0.85, 0.2)
    t = 1 * (np.random.default_rng(1).random(4000) < chance)
    y = trial.y + (t - trial.t) * trial.effect(trial.X)
    repair = ModelRepair(trial.biased).fit(trial.X, y, treatment=t, propensity=chance)
    assert trial.error(repair.predict) < 0.02
    with pytest.raises(ValueError, match=r"'x0' predicts the treatment.*propensity="):
        repair.fit(trial.X, y, treatment=t)


def test_people_whom_only_the_log_reaches_are_named(draw):
    log, trial = draw(1500, seed=1), draw()
    logged = pd.DataFrame(log.X, columns=list("abcd")).assign(shop=np.resize(list("pqr"), 1500))
    X = pd.DataFrame(trial.X, columns=list("abcd")).assign(shop=np.resize(list("pqr"), 600))

    def notes(rows, log):
        repair = ModelRepair(lambda X: X.a).fit(
            X[rows], trial.y[rows], treatment=trial.t[rows], log=log
        )
        return " ".join(repair.assess().notes), repair.log_model_

    text, fitted = notes(X.a < 9, (logged, log.y, log.t))
    assert not text
    assert "33% of its rows, such as those where 'shop' is 'q'" in notes(X.shop != "q", fitted)[0]
    assert "'b' is above 0.4" in notes(X.b < 0.45, fitted)[0]
    corner = notes((X.c < 0) | (X.d < 0), fitted)[0]
    assert "'c' is above" in corner
    assert "'d' is above" in corner


def test_the_report_is_a_report_and_keeps_text_as_text(trial):
    X = pd.DataFrame(trial.X, columns=["a", "b", "<b>c</b>", "d"])
    report = ModelRepair(trial.biased).fit(X, trial.y, treatment=trial.t).assess(cost=1)
    assert isinstance(report, Report)
    assert "<b>c</b>" in str(report)
    assert "&lt;b&gt;c" in report._repr_html_()
    row = report.to_frame().iloc[0]
    assert (row.gain_low, row.targeting_high) == (
        report.gain_interval.low,
        report.targeting.interval.high,
    )


def test_calibration_shows_the_bias_before_and_none_after(draw):
    report = draw(5000).repair().assess(level=0.999)
    table = report.calibration(4)
    is_calibrated = table.predicted.between(table.low, table.high)
    assert is_calibrated["new"].all()
    assert not is_calibrated["old"][2:].any()
    assert table.rows.tolist() == [1250] * 8
    with pytest.raises(ValueError, match="use CalibrationDisplay"):
        ReportDisplay.from_report(report)
    display = CalibrationDisplay.from_report(report, bins=4)
    points = display.axes_[1].lines[-1].get_xydata()
    assert points == pytest.approx(table.loc["new", ["predicted", "measured"]].to_numpy())


def test_a_model_that_memorises_its_rows_does_not_look_calibrated(trial):
    table = trial.repair(correction=DecisionTreeRegressor()).assess().calibration().loc["new"]
    assert np.ptp(table.measured) < 0.7 * np.ptp(table.predicted)
