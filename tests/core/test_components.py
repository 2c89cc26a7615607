"""Components behave as scikit-learn's conventions and the manual promise."""

import math
import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import StandardScaler

from repairkit import (
    BaseScenario,
    Bounds,
    ContradictionWarning,
    Evidence,
    RepairPipeline,
    Scenario,
    assess_repair,
)
from repairkit.assessors import PlugIn, Projected
from repairkit.learners import (
    AdaptiveThreshold,
    ClippedMean,
    DiagnosticAbstention,
    FunctionLearner,
    Learner,
    NoRepair,
    Pooled,
    PreTest,
    ProjectedFallback,
)
from repairkit.learners.allowance import give_allowance
from repairkit.policies import FixedDirect
from repairkit.risk import Trial

SUMMARY = {
    "observational_coef": 5.0,
    "observational_se": 0.3,
    "experimental_coef": 2.0,
    "experimental_se": 0.7,
}
# The variances put the bias at 0.6, and the two coefficients at 0.02.
CONTRADICTED = Evidence(
    observational_coef=0.2,
    observational_variance=2.0,
    experimental_coef=0.22,
    experimental_variance=2.36,
    m=1e6,
    n=1e6,
    k=900,
    bounds=Bounds.paper(),
)


def test_a_summary_is_stored_as_it_was_given():
    evidence = pickle.loads(pickle.dumps(Evidence.from_summary(**SUMMARY)))
    assert {name: getattr(evidence, name) for name in SUMMARY} == SUMMARY
    assert evidence.dof == evidence.observational_dof == math.inf
    assert not evidence.has_variances
    assert evidence.experimental_variance / evidence.k == pytest.approx(0.49)


def test_errors_and_counts_follow_each_other():
    assert CONTRADICTED.replace(experimental_se=0.1).k == pytest.approx(236)
    assert CONTRADICTED.replace(experimental_se=0.1).replace(k=59).experimental_se == 0.2
    assert Evidence.from_summary(**SUMMARY).replace(k=49).experimental_se == pytest.approx(0.1)


def test_a_stopped_summary_has_the_interval_of_its_rows():
    y = np.random.default_rng(0).normal(2, 5, 200)
    rows = Evidence.from_arrays((np.ones(200), y + 3), None, (np.ones(200), y), adaptive=True)
    published = SUMMARY | {
        "experimental_coef": y.mean(),
        "experimental_se": y.std(ddof=1) / 200**0.5,
    }
    summary = Evidence.from_summary(**published, dof=199, adaptive=True)
    intervals = [RepairPipeline().fit(each).assess().coef_interval for each in (summary, rows)]
    assert intervals[0] == pytest.approx(intervals[1])
    with pytest.raises(ValueError, match="Pass dof"):
        Evidence.from_summary(**published, adaptive=True)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda many: Evidence.from_summary(**SUMMARY | {"experimental_coef": pd.Series(many)}),
        lambda many: Evidence.from_summary(**SUMMARY, reference=many),
        lambda many: Evidence.from_summary(**SUMMARY).replace(reference=many),
        lambda many: assess_repair(Evidence.from_summary(**SUMMARY), many),
    ],
)
def test_real_arrays_never_pass_for_draws(misuse):
    with pytest.raises(ValueError, match=r"VectorEvidence.*assess_model"):
        misuse(np.array([1.0, 2.0, 3.0]))
    found = misuse(np.array([1.0]))
    assert getattr(found, "evidence", found).shape == ()


@pytest.mark.parametrize("learner", [Pooled(), NoRepair(), ClippedMean()])
def test_a_result_can_be_edited_without_reaching_the_evidence(learner):
    batch = FixedDirect().fit(Scenario(h=0.3, m=500, n=500, k=50)).sample(4, 1)
    before = AdaptiveThreshold().fit(batch).coef_.tolist()
    pipeline = RepairPipeline(learner).fit(batch)
    pipeline.assess().estimate[:] = 0
    pipeline.coef_[:] = 99
    assert AdaptiveThreshold().fit(batch).coef_.tolist() == before


@pytest.mark.parametrize(
    "size",
    [
        lambda e: e.squared_bias,
        lambda e: e.variance_gap,
        lambda e: e.experimental_variance - e.observational_variance,
        lambda e: e.squared_bias - e.bounds.contamination,
        lambda e: e.replace(experimental_coef=0).variance_gap,
    ],
)
def test_the_guard_does_not_depend_on_how_a_rule_is_spelt(size):
    calls = []

    def rule(evidence):
        calls.append(evidence)
        return evidence.reference + np.sqrt(size(evidence))

    with pytest.warns(ContradictionWarning):
        report = RepairPipeline(FunctionLearner(rule)).fit(CONTRADICTED).assess()
    assert (report.coef, report.repair_withheld, len(calls)) == (0.22, True, 1)


def test_a_rule_that_reads_only_standard_errors_stands():
    with pytest.warns(ContradictionWarning):
        report = RepairPipeline(Pooled()).fit(CONTRADICTED).assess()
    pooled = np.average([0.2, 0.22], weights=[1e6 / 2, 900 / 2.36])
    assert (report.coef, report.repair_withheld) == (pytest.approx(pooled), False)


def test_a_nested_estimator_keeps_its_output_setting():
    class Holder(NoRepair):
        def __init__(self, scaler=None):
            self.scaler = scaler

    given = Holder(StandardScaler().set_output(transform="pandas"))
    scaler = RepairPipeline(given).fit(Evidence.from_summary(**SUMMARY)).learner_.scaler
    assert isinstance(scaler.fit_transform([[1.0], [3.0]]), pd.DataFrame)


@pytest.mark.parametrize(
    "pipeline",
    [RepairPipeline(), RepairPipeline(ProjectedFallback(1), Projected(target="population"))],
)
def test_setting_the_current_parameters_changes_nothing(pipeline):
    before = repr(pipeline)
    assert repr(pipeline.set_params(**pipeline.get_params())) == before


def test_a_nested_parameter_of_a_default_part_can_be_set():
    fallback = ProjectedFallback(1).set_params(base__gate=False)
    assert fallback.base.get_params() == DiagnosticAbstention(gate=False).get_params()


@pytest.mark.parametrize("level", [0.5, 0.8, 0.95, 0.99])
@pytest.mark.parametrize("learner", [None, PreTest()])
def test_the_default_estimate_lies_in_its_own_interval(learner, level):
    batch = FixedDirect().fit(Scenario(h=0.4, m=10**5, n=10**5, k=30)).sample(500, 0)
    report = RepairPipeline(learner).fit(batch).assess(level)
    assert report.gain_interval.covers(report.estimate).all()


def test_an_allowance_reaches_the_outermost_learners_that_take_one():
    class Blend(NoRepair):
        def __init__(self, members=()):
            self.members = members

    fallback, gate = ProjectedFallback(base=DiagnosticAbstention()), DiagnosticAbstention(0.3)
    give_allowance(Blend([fallback, gate]), 2.0, overwrite=False)
    assert (fallback.eta, fallback.base.eta, gate.eta) == (2.0, None, 0.3)
    give_allowance(Blend([fallback, gate]), 4.0)
    assert (fallback.eta, fallback.base.eta, gate.eta) == (4.0, None, 4.0)


def test_what_describes_a_rule_is_inherited_only_with_that_rule():
    class Smooth(Learner):
        continuous = True

    class First(Smooth):
        def repair(self, evidence):
            return evidence.reference

    class Jumping:
        def repair(self, evidence):
            return np.sign(evidence.reference)

    class Mixed(Jumping, ClippedMean):
        pass

    assert First.continuous
    assert not Mixed.continuous
    assert Mixed.derivative is Learner.derivative


def test_a_trial_asks_any_scenario_for_its_law_truth_and_figures():
    @dataclass(frozen=True, kw_only=True)
    class TwoMeans(BaseScenario):
        theta: float
        n_axes = 1

        def from_points(self, points):
            drawn = SUMMARY | {"experimental_coef": self.theta + 0.7 * points[0]}
            return Evidence.from_fields(**drawn), 0.0

    trial = Trial(RepairPipeline(assessor=PlugIn()), TwoMeans(theta=1.0))
    points, weights = np.polynomial.hermite_e.hermegauss(8)
    means = trial.losses(trial.policy.from_points(points[None])[0]) @ weights / weights.sum()
    assert trial.policy.integrable
    assert means[trial.rows("learning")] == pytest.approx([0.49])
    assert means[trial.names.index("mean_gain")] == pytest.approx(16 - 0.49)
    assert trial.rows("log_tail") == []
