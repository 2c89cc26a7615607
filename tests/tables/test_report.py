"""What a report says, and what it withholds."""

import pickle
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from repairkit import (
    Bounds,
    ContradictionWarning,
    Evidence,
    RepairPipeline,
    Scenario,
    assess_repair,
    assessors,
    learners,
)
from repairkit.policies import AdaptiveCapped, FixedDirect, StopWhenPrecise


def summary(**changes):
    fields = {
        "observational_coef": 20.0,
        "observational_se": 0.1,
        "experimental_coef": 14.0,
        "experimental_se": 1.0,
        "observational_variance": 100.0,
        "experimental_variance": 136.0,
        "variance_gap_se": 2.0,
    }
    return Evidence.from_summary(**fields | changes)


def contradicted():
    return summary(experimental_variance=244.0, bounds=Bounds(contamination=0))


def flat(report):
    return " ".join(str(report).split())


@pytest.mark.parametrize(
    ("coef", "verdict"), [(15, "improved"), (25, "harmed"), (20, "unchanged"), (8, "inconclusive")]
)
def test_every_view_gives_the_verdict(coef, verdict):
    report = assess_repair(summary(), coef)
    assert report.verdict == verdict
    assert verdict in report.sentence
    assert report.sentence in flat(report)
    assert report.sentence in report._repr_html_()
    assert report.to_frame().loc[0, ["verdict", "sentence"]].tolist() == [verdict, report.sentence]


def test_the_text_shows_every_figure():
    report = assess_repair(summary(), 15)
    for line in (
        "Use 15.00 (95% interval: 12.04 to 15.96) as the effect in the experiment's population.",
        "The experiment rejects the old number, 20.00, but not the new number, 15.00.",
        # At θ = 12.04 the errors are 2.96 and 7.96, and 1 − (2.96/7.96)² is 0.862.
        "removes at least 86% of the squared error",
        "Reference (old number) 20.00 0.10",
        "Repair (new number) 15.00",
        "Experiment alone 14.00 1.00 12.04 to 15.96",
        "Error of the old number 6.00 4.04 to 7.96",
        "Confounding of the log 6.00 1.00 4.03 to 7.97",
        "Gain (fall in squared error) 35.0 15.4 to 54.6",
    ):
        assert line in flat(report)
    assert str(report).isascii()
    assert max(map(len, str(report).splitlines())) <= 80
    assert str(pickle.loads(pickle.dumps(report))) == str(report)


def test_digits_follow_the_error_and_not_the_size():
    report = assess_repair(summary(observational_coef=1e9 + 6, experimental_coef=1e9), 1e9 + 1)
    assert "999,999,998.04 to 1,000,000,001.96" in str(report)
    tiny = Evidence.from_summary(
        observational_coef=2e-12, observational_se=1e-14, experimental_coef=0, experimental_se=1e-13
    )
    assert "-1.96e-13 to 1.96e-13" in str(assess_repair(tiny, 0))
    assert assess_repair(tiny, 0).identity is None


def test_reports_stack_as_rows():
    reports = [assess_repair(summary(reference=b), 15) for b in (20, 14)]
    frame = pd.concat([report.to_frame() for report in reports])
    assert frame.reference.tolist() == [20, 14]
    assert frame.estimate.tolist() == [35, -1]
    assert frame.gain_low.tolist() == [report.gain_interval.low for report in reports]
    assert "Log alone 20.00" in flat(reports[1])


@pytest.mark.parametrize("k", [0, 16])
@pytest.mark.parametrize("size", [1, 50])
def test_a_batch_prints_and_has_a_row_for_each_draw(size, k):
    evidence = FixedDirect().fit(Scenario(h=0.6, m=500, n=500, k=k)).sample(size, 0)
    report = RepairPipeline(assessor=assessors.PooledQ("potential")).fit(evidence).assess()
    assert f"Of {size} draws" in str(report)
    assert "Squared error of the reference" in report._repr_html_()
    singles = [assess_repair(evidence[at], report.coef[at]).sentence for at in range(size)]
    assert report.to_frame().sentence.tolist() == singles


def test_harm_cannot_show_only_when_the_repair_is_the_experiment():
    close = summary(experimental_coef=19.0)
    assert "harm cannot show" in flat(RepairPipeline().fit(close).assess())
    assert "harm cannot show" not in flat(assess_repair(close, 19.5))


def test_column_names_stay_text_in_html(fit, log, experiment):
    name = "<b>age</b> & $x$"
    experiment.loc[0, "age"] = None
    tables = [table.rename(columns={"age": name}) for table in (log, experiment)]
    report = assess_repair(fit(*tables, covariates=[name], missing="drop"), 1)
    page = ElementTree.fromstring(report._repr_html_())
    assert name in "".join(page.itertext())
    assert page.find(".//b") is None


@pytest.mark.parametrize(
    ("values", "events", "reason"),
    [
        ((0, 1), 9, "binary and takes its rarer value in 9 of the experiment's 40 treated rows"),
        ((0, 1), 31, "rarer value in 9"),
        ((0, np.arange(1, 81)), 9, "differs from 0 in 9 of the experiment's 40 treated rows"),
        ((0, 1), 10, None),
    ],
)
def test_rare_events_get_no_verdict(values, events, reason, fit, log, experiment):
    rank = experiment.groupby("dose").cumcount()
    experiment["y"] = np.where(rank < np.where(experiment.dose, events, 15), *values[::-1])
    report = RepairPipeline().fit(fit(log, experiment, reference=100)).assess()
    assert report.verdict == ("inconclusive" if reason else "improved")
    assert np.isfinite(report.gain_interval).all() == (reason is None)
    assert (reason or "improved") in report.sentence
    kept = assess_repair(report.evidence, 100)
    assert (reason or "unchanged") in flat(kept)


def test_no_experiment_is_given_as_the_reason():
    evidence = FixedDirect().fit(Scenario(h=1, m=9, n=9, k=0, bounds=Bounds())).sample(None, 0)
    assert "There is no experiment" in assess_repair(evidence, 1).sentence


class OwnQ(assessors.Assessor):
    def estimate(self, evidence, learner):
        return evidence.squared_bias / 2


@pytest.mark.parametrize(
    ("assessor", "expected"),
    [
        (assessors.PooledQ(), 36),
        (assessors.Posterior(), 36),
        (assessors.Projected(), 36),
        (assessors.PooledQ("population"), 36),
        (assessors.VarianceStrength(), 6**1.5),
        (OwnQ(), 36),
    ],
)
def test_contradicted_data_get_no_number_from_the_channel(assessor, expected):
    with pytest.warns(ContradictionWarning, match="squared bias at 144, .* at 36") as caught:
        pipeline = RepairPipeline(assessor=assessor).fit(contradicted())
    assert caught[0].filename == __file__
    report = pipeline.assess()
    assert report.estimate == pytest.approx(expected)
    assert report.method.startswith("PlugIn in place of")
    assert report.coef_interval == assess_repair(summary(), 14).coef_interval
    assert "contradict the declared variance identity (contamination=0)" in flat(report)


@pytest.mark.parametrize(
    "learner",
    [
        learners.SoftAbstention(),
        learners.DiagnosticAbstention(1.0),
        learners.FunctionLearner(lambda evidence: evidence.reference - evidence.squared_bias**0.5),
    ],
)
def test_contradicted_data_get_no_coefficient_from_the_channel(learner):
    with pytest.warns(ContradictionWarning, match="own estimate takes the place") as caught:
        pipeline = RepairPipeline(learner).fit(contradicted())
    assert [warning.filename for warning in caught] == [__file__]
    report = pipeline.assess()
    assert (pipeline.coef_, pipeline.predict(2), report.coef, report.estimate) == (14, 28, 14, 36)
    assert report.gain_interval == assess_repair(summary(), 14).gain_interval
    assert "own estimate takes the place" in flat(report)
    assert report.to_frame()[["contradicted", "repair_withheld"]].all(axis=None)


def test_a_learner_that_needs_no_identity_keeps_its_coefficient():
    with pytest.warns(ContradictionWarning, match="may be far off"):
        report = RepairPipeline(learners.Pooled()).fit(contradicted()).assess()
    assert report.coef == pytest.approx((100 * 20 + 14) / 101)
    assert report.method.startswith("Stein")
    assert not report.repair_withheld


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("policy", [FixedDirect(), AdaptiveCapped(StopWhenPrecise(0.01))])
def test_a_simulation_keeps_the_rules_own_report(policy):
    broken = Scenario(h=0, zeta=0.5, m=10**6, n=10**6, k=10**4)
    pipeline = RepairPipeline(assessor=assessors.PooledQ(), policy=policy)
    report = pipeline.fit(broken, random_state=0).assess()
    assert report.estimate == pytest.approx(0.5, abs=0.02)
    assert report.contradictions
    assert not report.uses_variance_channel


@pytest.mark.parametrize(
    ("name", "kept", "broken"),
    [
        ("c_max", 19.8, 19.5),
        ("h_max", 3.5, 2.5),
        ("tau_min", 102, 110),
        ("tau_max", 98, 90),
        ("variance_bound", 133, 120),
    ],
)
def test_each_bound_is_checked(name, kept, broken):
    assert not assess_repair(summary(bounds=Bounds(**{name: kept})), 15).contradictions
    (found,) = assess_repair(summary(bounds=Bounds(**{name: broken})), 15).contradictions
    assert f"contradict the declared {name}={broken}" in found


def test_a_learner_fitted_on_its_own_is_guarded_too():
    with pytest.warns(ContradictionWarning, match="own estimate takes the place") as caught:
        learner = learners.DiagnosticAbstention(1.0).fit(contradicted())
    assert [warning.filename for warning in caught] == [__file__]
    assert learner.coef_ == 14
