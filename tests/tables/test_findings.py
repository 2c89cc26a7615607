"""The number to use, the three tests, the gain over the experiment and the cost of a breach."""

import re

import numpy as np
import pytest
from scipy import stats

from repairkit import (
    Bounds,
    Evidence,
    RepairPipeline,
    Scenario,
    VectorScenario,
    assess_repair,
    assessors,
    learners,
)
from repairkit.model.study import Study
from repairkit.policies import FixedDirect


def summary(**changes):
    fields = {
        "observational_coef": 3.8,
        "observational_se": 0.5,
        "experimental_coef": 0.0,
        "experimental_se": 1.0,
    }
    return Evidence.from_summary(**fields | changes)


def flat(report):
    return " ".join(str(report).split())


@pytest.mark.parametrize(
    ("reference", "coef", "recommended"), [(3.8, 1, 1), (1, 6, 1), (3.8, 3, 0), (3.8, 9, 0)]
)
def test_the_number_to_use_is_one_that_the_experiment_allows(reference, coef, recommended):
    report = assess_repair(summary(reference=reference), coef)
    assert report.recommended == recommended
    assert float(str(report).split()[1]) == recommended


def test_the_advice_says_when_the_old_number_would_do():
    for se, would_do in ((1, False), (50, True)):
        advice = RepairPipeline().fit(summary(experimental_se=se)).assess().page().headline[0]
        assert ("The old number lies in that interval too" in advice) == would_do


def test_no_repair_is_said_to_remove_all_of_the_error():
    assert "at least 99% of" in flat(assess_repair(summary(observational_coef=1e12), 0))


def test_with_no_log_nothing_is_said_of_its_bias(fit, experiment):
    evidence = fit(None, experiment, reference=3)
    assert np.isnan(assess_repair(evidence, 0).to_frame().observational_coef[0])
    with pytest.raises(ValueError, match="has no log"):
        RepairPipeline(assessor=assessors.Stein("population")).fit(evidence).assess()


def test_a_tiny_step_from_a_wrong_number_is_no_bare_improvement():
    report = assess_repair(summary(), 3.7996)
    assert (report.verdict, report.rejects_reference, report.rejects_repair) == ("improved", 1, 1)
    assert "the experiment rejects it" in report.sentence
    # The share is about 2 · 0.0004/(3.8 − θ), at θ = ±1.96.
    assert "both the old number, 3.8000, and the new number, 3.7996" in flat(report)
    assert "removes 0.013% to 0.044% of the squared error" in flat(report)


def test_the_first_screen_names_the_study_and_no_method(fit, log, experiment):
    study = Study(
        outcome="spend",
        treatment="offer",
        arms=("mail", "none"),
        experimental_rows=1200,
        experimental_clusters=40,
        observational_rows=50_000,
    )
    text = flat(RepairPipeline().fit(fit(log, experiment).replace(study=study)).assess())
    assert "of 'offer' ('mail' against 'none') on 'spend' in the experiment's population." in text
    assert "The experiment has 1,200 rows in 40 clusters, and the log 50,000 rows." in text
    assert "Stein" not in text
    assert "identity" not in text


def test_the_share_removed_is_its_range_over_the_interval():
    for reference, coef in np.random.default_rng(0).normal(0, 3, (50, 2)):
        report = assess_repair(summary(reference=reference), coef)
        thetas = np.linspace(*report.coef_interval, 20_001)
        shares = 1 - ((thetas - coef) / (thetas - reference)) ** 2
        assert report.share_removed.high == pytest.approx(shares.max(), rel=1e-4, abs=1e-4)
        least = shares.min() if report.rejects_reference else -np.inf
        assert report.share_removed.low == pytest.approx(least)


def test_the_noise_of_an_unconfounded_log_is_not_called_confounding():
    evidence = FixedDirect().fit(Scenario(h=0, m=50, n=0, k=200, bounds=Bounds())).sample(20_000, 0)
    report = RepairPipeline().fit(evidence).assess()
    assert np.mean(report.rejects_reference) > 0.35
    assert np.mean(~report.confounding_interval.covers(0)) == pytest.approx(0.05, abs=0.006)


def test_no_claim_about_confounding_where_the_samples_do_not_compare():
    for evidence in (summary(reference=3), summary().replace(study=Study(comparable=False))):
        report = assess_repair(evidence, 0)
        assert report.confounding_interval is None
        assert "onfound" not in str(report)


class Halfway(learners.Learner):
    continuous = True

    def repair(self, evidence):
        return (evidence.reference + evidence.experimental_coef) / 2


def against_experiment(learner, assessor, h):
    """Return the report on many draws, and their true gains in units of se(M)²."""
    scenario = Scenario(h=h, m=2000, n=2000, k=100)
    evidence = FixedDirect().fit(scenario).sample(40_000, 0)
    report = RepairPipeline(learner, assessor).fit(evidence).assess(against="experiment")
    gains = (scenario.theta - evidence.experimental_coef) ** 2 - (scenario.theta - report.coef) ** 2
    return report, gains, np.mean(evidence.experimental_se**2)


@pytest.mark.parametrize("h", [0, 0.25])
@pytest.mark.parametrize("learner", [Halfway(), learners.NoRepair(), learners.AdaptiveThreshold()])
def test_stein_is_unbiased_for_the_gain_over_the_experiment(learner, h):
    report, gains, unit = against_experiment(learner, assessors.Stein(), h)
    assert np.mean(report.estimate - gains) == pytest.approx(0, abs=0.06 * unit)
    assert np.mean(report.gain_interval.covers(gains)) > 0.94


def test_a_learner_that_jumps_gets_the_plug_in_estimate_and_says_so():
    pipeline = RepairPipeline(learners.PreTest(), assessors.PooledQ())
    evidence = summary(observational_coef=1, observational_variance=99, experimental_variance=100)
    evidence = evidence.replace(bounds=Bounds(contamination=9))
    report = pipeline.fit(evidence).assess(against="experiment")
    # The two estimates are pooled with weights 4 and 1.
    assert (report.method, report.estimate) == ("PlugIn", pytest.approx(-(0.8**2)))
    assert "never positive" in flat(report)


@pytest.mark.parametrize("bias", [0, 3])
def test_the_gain_over_the_experiment_with_many_effects(bias):
    theta = np.linspace(0, 2, 8)
    scenario = VectorScenario(theta=theta, bias=np.full(8, bias), experimental_se=np.ones(8))
    evidence = FixedDirect().fit(scenario).sample(2000, 0)
    report = RepairPipeline(learners.Each(Halfway())).fit(evidence).assess(against="experiment")
    gains = np.mean((theta - evidence.experimental_coef) ** 2 - (theta - report.coef) ** 2, axis=1)
    assert np.mean(report.estimate - gains) == pytest.approx(0, abs=0.06)
    assert np.mean(report.gain_interval.covers(gains)) > 0.93


@pytest.mark.parametrize("bias", [0, 1, 3])
def test_many_effects_that_jump_get_the_mean_that_wide_steps_imply(bias):
    def move(gap):
        return np.where(np.abs(gap) <= 2, -gap, 0)

    rule = learners.FunctionLearner(
        lambda e: e.experimental_coef + move(e.experimental_coef - e.reference)
    )
    scenario = VectorScenario(theta=np.zeros(400), bias=bias, experimental_se=1.0)
    evidence = FixedDirect().fit(scenario).sample(100, 0)
    report = RepairPipeline(rule).fit(evidence).assess(against="experiment")
    noise = stats.norm.ppf(np.arange(0.5, 10**5) / 10**5)
    gap = noise + bias
    expected = np.mean(-(move(gap) ** 2) - 2 * (move(gap + 0.5) - move(gap - 0.5)))
    assert report.estimate.mean() == pytest.approx(expected, abs=4 * stats.sem(report.estimate))
    # A step of ±1/2 adds a variance of 1/12 to M, which is all that parts it from the true gain.
    assert expected == pytest.approx(np.mean(noise**2 - (noise + move(gap)) ** 2), abs=1 / 12)


def test_the_experiment_gains_nothing_over_itself():
    report = RepairPipeline().fit(summary()).assess(against="experiment")
    assert (report.verdict, report.estimate, report.gain_interval) == ("unchanged", 0, (0, 0))
    assert "kept the estimate of the experiment alone" in report.sentence
    assert report.evidence.reference == 3.8
    assert assess_repair(summary(), 5, against="experiment").verdict == "harmed"


def test_what_cannot_be_judged_against_the_experiment():
    with pytest.raises(ValueError, match="against must be one of 'reference', 'experiment'"):
        RepairPipeline().fit(summary()).assess(against="log")
    with pytest.raises(ValueError, match="needs an experiment"):
        RepairPipeline().fit(Scenario(h=1, m=9, n=9, k=0), 0).assess(against="experiment")
    with pytest.raises(ValueError, match=r"PooledQ.. cannot estimate the gain over the experiment"):
        assessors.PooledQ().fit(summary()).assess(Halfway().fit(summary()), against="experiment")


@pytest.mark.parametrize(("rows", "k"), [(50_000, 200), (10**6, 2000)])
def test_a_breach_of_the_reported_size_does_what_the_report_says(rows, k):
    declared = Bounds(contamination=0)
    counts = {"m": rows, "n": rows, "k": k, "bounds": declared}
    exact = Evidence(
        observational_coef=0,
        observational_variance=1,
        experimental_coef=0.6,
        experimental_variance=1.36,
        **counts,
    )
    report = RepairPipeline().fit(exact).assess()
    breach = report.breach
    assert "The experiment alone gives 0.6" in flat(report)
    assert "could not have seen one that small" in flat(report)

    def breached(share):
        scenario = Scenario(c=0, h=0.6, tau=1, zeta=1.36 * share, **counts)
        return RepairPipeline().fit(FixedDirect().fit(scenario).sample(4000, 0)).assess()

    assert np.mean(breached(breach.overturning).coef_interval.covers(0.6)) == pytest.approx(
        0.5, abs=0.08
    )
    assert np.mean(breached(breach.detectable).identity.rejected) == pytest.approx(0.8, abs=0.06)


@pytest.mark.parametrize("k", [0, 2, 30, 2**40])
@pytest.mark.parametrize("m", [5, 10**4, 2**72])
@pytest.mark.parametrize("bounds", [Bounds(), Bounds.paper(), Bounds.paper(contamination=0.3)])
def test_every_data_set_gets_a_page_whose_number_is_in_its_interval(k, m, bounds):
    for seed, h in enumerate([0, 0.05, 0.9]):
        scenario = Scenario(h=h, m=m, n=m, k=k, bounds=bounds)
        evidence = FixedDirect().fit(scenario).sample(None, seed)
        for report in (RepairPipeline().fit(evidence).assess(), assess_repair(evidence, 0.5)):
            assert report.coef_interval.covers(report.recommended)
            assert not {"nan", "inf"} & set(re.findall("[a-z]+", str(report)))
            assert (report.breach is not None) == report.uses_variance_channel
