"""Each rule on numbers that can be checked by hand."""

import pickle

import numpy as np
import pytest
from sklearn.base import BaseEstimator, clone

from repairkit import (
    Bounds,
    ContradictionWarning,
    Evidence,
    RepairPipeline,
    Scenario,
    assess_repair,
)
from repairkit.assessors import CorrectedQ, PlugIn, PooledQ, Projected, RateSelected, Stein
from repairkit.learners import ClippedMean, DiagnosticAbstention, FunctionLearner, ProjectedFallback

# b = 0.1, M = 0.6, Q = 0.36 and se(M)² = 0.0059.
EVIDENCE = Evidence(
    observational_coef=0.1,
    observational_variance=2.0,
    experimental_coef=0.6,
    experimental_variance=2.36,
    m=1000,
    n=1000,
    k=400,
    bounds=Bounds.paper(),
)
UNDECLARED = EVIDENCE.replace(bounds=Bounds())


@pytest.mark.parametrize(
    ("learner", "coef"),
    [
        (ClippedMean(), 0.6),
        (DiagnosticAbstention(0.1), 0.7),
        (DiagnosticAbstention(0.41, slack="fixed"), 0.1),
        (DiagnosticAbstention(0.41, slack=0.2), 0.7),
        (DiagnosticAbstention(0.1, variance_bound=0.01), 0.1),
        (DiagnosticAbstention(0.1, variance_bound=0.01, gate=False), 0.7),
        (ProjectedFallback(0.05), 0.7),
        (ProjectedFallback(0.05, FunctionLearner(lambda e: e.reference)), 0.6),
    ],
)
def test_learners(learner, coef):
    assert learner.fit(EVIDENCE).coef_ == pytest.approx(coef)


@pytest.mark.parametrize(
    ("assessor", "estimate"),
    [
        (PooledQ(), 0.36),
        (CorrectedQ(), 0.36 - 0.0059),
        (CorrectedQ("potential"), 0.36),
        (PlugIn(), 0.25),
        (Stein(), 0.25 - 2 * 0.0059),
        (Stein("potential"), 0.25 - 0.0059),
        (Stein("population"), 0.25 - 0.0059 - 0.002),
        (RateSelected(), 0.36 - 0.0059),
        (Projected(), 0.36),
    ],
)
def test_assessors(assessor, estimate):
    report = RepairPipeline(assessor=assessor).fit(EVIDENCE).assess()
    assert (report.estimate, report.target) == (pytest.approx(estimate), assessor.target)


def test_rate_selected_turns_to_the_experiment_when_q_is_noisy():
    report = RepairPipeline(assessor=RateSelected()).fit(EVIDENCE.replace(m=300)).assess()
    assert report.estimate == pytest.approx(0.25 - 2 * 0.0059)
    assert "diagnostic" in report.method


def test_projection_overrules_a_contaminated_q():
    evidence = EVIDENCE.replace(k=10**6, bounds=Bounds.paper(0.5))
    margin = np.sqrt(8 * np.log(2e18) / 1e6)
    for target, limit in (("gain", 0.25 + margin), ("potential", (0.5 + margin) ** 2)):
        report = RepairPipeline(assessor=Projected(target=target)).fit(evidence).assess()
        assert report.estimate == pytest.approx(limit)
    report = RepairPipeline(assessor=Projected(level=0.95)).fit(evidence).assess()
    assert report.estimate == report.gain_interval.high


def test_stein_can_be_clipped_to_the_range_of_its_target():
    evidence = UNDECLARED.replace(experimental_coef=0.11)
    estimates = [
        RepairPipeline(assessor=Stein("potential", clip=clip)).fit(evidence).assess().estimate
        for clip in (False, True)
    ]
    assert estimates == pytest.approx([1e-4 - 0.0059, 0])


@pytest.mark.parametrize(
    ("coef", "verdict"),
    [(0.6, "improved"), (-0.2, "harmed"), (0.1, "unchanged"), (1.1, "inconclusive")],
)
def test_verdicts(coef, verdict):
    report = assess_repair(UNDECLARED, coef)
    margin = 2 * abs(coef - 0.1) * 1.96166 * 0.0059**0.5
    centre = 0.25 - (0.6 - coef) ** 2
    assert report.gain_interval == pytest.approx((centre - margin, centre + margin), abs=1e-5)
    assert report.verdict == verdict


def test_the_default_assessor_falls_back_to_the_plug_in():
    assert RepairPipeline().fit(UNDECLARED).assess().method.startswith("Stein")
    assert RepairPipeline().fit(UNDECLARED.replace(adaptive=True)).assess().method == "PlugIn"
    assert RepairPipeline(DiagnosticAbstention(0.1)).fit(EVIDENCE).assess().method == "PlugIn"


@pytest.mark.parametrize("learner", [ClippedMean(), DiagnosticAbstention(0.01, gate=False)])
@pytest.mark.parametrize("assessor", [None, PooledQ(), CorrectedQ(), Stein(), Projected()])
def test_without_an_experiment_the_reference_stays(learner, assessor):
    pipeline = RepairPipeline(learner, assessor if learner.continuous else None)
    report = pipeline.fit(Scenario(h=0.9, m=999, n=999, k=0), random_state=0).assess()
    assert pipeline.coef_ == pipeline.evidence_.reference
    assert (report.estimate, *report.gain_interval, report.verdict) == (0, 0, 0, "unchanged")


def test_an_undeclared_variance_bound_is_an_upper_confidence_limit():
    # 0.1% of a χ² with 10 degrees of freedom lies below 1.479.
    assert UNDECLARED.replace(n=1, k=10).variance_bound == pytest.approx(23.6 / 1.479, rel=1e-3)


def test_replacing_a_field_moves_what_follows_from_it():
    assert EVIDENCE.replace(observational_coef=3).reference == 1
    assert EVIDENCE.replace(reference=3).replace(reference=None).reference == 0.1
    assert EVIDENCE.replace(experimental_variance=2.1).squared_bias == pytest.approx(0.1)
    assert EVIDENCE.replace(experimental_se=0.5).experimental_se == pytest.approx(0.5)


def test_a_rule_cannot_change_the_evidence():
    def vandal(evidence):
        coef = evidence.experimental_coef
        coef += 1
        return coef

    given = np.zeros(3)
    with pytest.raises(ValueError, match="read-only"):
        FunctionLearner(vandal).fit(EVIDENCE.replace(experimental_coef=given))
    given[0] = 1  # The user's own array stays theirs.
    with pytest.raises(AttributeError, match="replace"):
        EVIDENCE.k = 3


def test_printing_and_pickling_do_not_need_q():
    assert "0.6" in repr(pickle.loads(pickle.dumps(UNDECLARED)))


def test_the_pipeline_is_a_scikit_learn_estimator():
    learner = ProjectedFallback(0.05)
    pipeline = RepairPipeline(learner).set_params(assessor__level=0.8, learner__base__slack=0.3)
    assert RepairPipeline().get_params()["assessor__level"] == 0.95
    fitted = pickle.loads(pickle.dumps(clone(pipeline).fit(EVIDENCE)))
    assert (fitted.assessor_.level, fitted.learner_.base_.slack) == (0.8, 0.3)
    assert fitted.predict([0, 2]) == pytest.approx([0, 1.4])
    assert not hasattr(pipeline.fit(EVIDENCE).learner, "coef_")
    assert "ProjectedFallback" in pipeline._repr_html_()


def test_a_learner_on_its_own_does_not_act_on_a_contradicted_q():
    contradicted = EVIDENCE.replace(experimental_coef=0.15, m=1e6, n=1e6)
    with pytest.warns(ContradictionWarning, match="variance identity"):
        assert DiagnosticAbstention(0.1, gate=False).fit(contradicted).coef_ == 0.15


@pytest.mark.parametrize("rule", [RepairPipeline(), DiagnosticAbstention(0.5, gate=False)])
def test_remembered_parameters_are_those_that_scikit_learn_reads(rule):
    for _ in range(2):
        assert rule.get_params(deep=False) == BaseEstimator.get_params(rule, deep=False) != {}
