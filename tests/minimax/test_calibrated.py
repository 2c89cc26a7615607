import pickle

import numpy as np
import pytest
from sklearn.base import clone

from repairkit import Bounds, Evaluator, Evidence, RepairPipeline, Scenario
from repairkit.assessors import PlugIn, PooledQ, Posterior
from repairkit.learners import (
    ClippedMean,
    DiagnosticAbstention,
    Learner,
    ProjectedFallback,
    SoftAbstention,
)
from repairkit.minimax import Calibrated, InfeasibleError, calibrated, worst_case

#: The paper's class where its noise is largest, and with c known, which is quicker to search.
NARROW = Bounds(c_max=0, h_max=1, tau_min=2.5, tau_max=2.5, contamination=0)
K, M = 100, 10**12
BUDGET = (M, M, K, NARROW)
NOISE = 3.5 / K


class Partway(Learner):
    """At h = 1 its learning MSE is (1 − share)² + share²·V/k. Less is easier to assess."""

    continuous = True

    def __init__(self, share=0.5):
        self.share = share

    def repair(self, evidence):
        shift = evidence.experimental_coef - evidence.reference
        return evidence.reference + self.share * shift


def partway(eta):
    return Calibrated(Partway(), eta, assessor=PlugIn(), param="share", param_range=(0, 1))


def tuned_share(eta):
    learner = partway(eta)
    learner.prepare(*BUDGET)
    return learner.best_params_["share"]


def test_tunes_a_users_learner_to_the_closed_form_and_repeats():
    least_feasible = np.roots([1 + NOISE, -2, 1 - 0.2]).min()
    share = tuned_share(0.2)
    assert least_feasible < share < 1.01 * least_feasible
    assert tuned_share(0.2) == share


def test_says_the_least_eta_that_is_feasible():
    with pytest.raises(InfeasibleError, match=r"eta=0\.01 .* least feasible eta is 0\.034") as info:
        tuned_share(0.01)
    least = pickle.loads(pickle.dumps(info.value)).least_eta
    assert least == pytest.approx(NOISE / (1 + NOISE), rel=0.015)
    assert tuned_share(least) == pytest.approx(1 / (1 + NOISE), abs=0.025)


def test_a_learner_without_parameters_is_checked():
    class Mean(Learner):
        continuous = True

        def repair(self, evidence):
            return evidence.experimental_coef

    learner = Calibrated(Mean(), 1.02 * NOISE, assessor=PooledQ())
    learner.prepare(*BUDGET)
    assert learner.best_params_ == {}
    with pytest.raises(InfeasibleError):
        learner.set_params(eta=0.98 * NOISE).prepare(*BUDGET)


def test_calibrating_the_papers_gate_beats_its_nominal_setting():
    budget, eta = (4096, 4096, 64, NARROW), 0.25
    learner = Calibrated(DiagnosticAbstention(), eta, assessor=PooledQ())
    tuned = worst_case(RepairPipeline(learner, PooledQ()), *budget, random_state=1)
    nominal = worst_case(RepairPipeline(DiagnosticAbstention(eta), PooledQ()), *budget)
    assert tuned.is_feasible(eta)
    assert tuned.assessment_mse < 0.98 * nominal.assessment_mse


def test_built_in_ranges_are_accepted_at_both_ends():
    scenario = Scenario(h=0.5, m=500, n=500, k=20)
    for kind in (DiagnosticAbstention, ProjectedFallback, SoftAbstention):
        for name, ends in kind().tunable(500, 20, scenario.bounds).items():
            for end in ends:
                assert np.isfinite(RepairPipeline(kind(**{name: end})).fit(scenario, 0).coef_)
    assert list(SoftAbstention(penalty=1).tunable(500, 20, scenario.bounds)) == ["penalty"]


def test_each_budget_is_calibrated_once(monkeypatch):
    budgets, tune = [], calibrated.tune
    monkeypatch.setattr(calibrated, "tune", lambda *args: budgets.append(args[-1].k) or tune(*args))
    pipeline = RepairPipeline(partway(None), PlugIn())
    grid = {"h": [0, 0.5, 1], "k": [31, 47], "m": [999], "n": [999], "eta": [0.3]}
    grid |= {"tau": [2.5], "bounds": [NARROW]}
    frame = Evaluator({"tuned": pipeline}, param_grid=grid, rtol=0.01, random_state=0).run().frame
    assert frame.learning_mse.max() == pytest.approx(0.29, abs=0.015)
    assert sorted(budgets) == [31, 47]
    built_in = RepairPipeline(Calibrated(ClippedMean(), 0.31, assessor=PlugIn()))
    for seed in range(3):
        built_in.fit(Scenario(h=0.1, tau=2.5, m=999, n=999, k=53, bounds=NARROW), seed)
    assert budgets.count(53) == 1


def test_a_guarantee_follows_what_the_rule_reads_from_a_file(tmp_path):
    path = tmp_path / "blind_spot"

    class BlindSpot(Learner):
        def prepare(self, m, n, k, bounds):
            self.centre_ = float(path.read_text())

        def repair(self, evidence):
            shift = evidence.experimental_coef - evidence.reference
            return evidence.reference + shift * (np.abs(shift - self.centre_) > 0.1)

    learner = Calibrated(BlindSpot(), 0.01, assessor=PlugIn())
    path.write_text("50")
    learner.prepare(10**6, 10**6, 4096, NARROW)
    path.write_text("0.6")
    with pytest.raises(InfeasibleError) as refusal:
        learner.prepare(10**6, 10**6, 4096, NARROW)
    assert 0.6**2 < refusal.value.least_eta < 0.7**2


def summary(**changes):
    fields = {
        "observational_coef": 0.0,
        "observational_se": 0.0044,
        "observational_variance": 2.0,
        "experimental_coef": 0.7,
        "experimental_se": 0.19,
        "experimental_variance": 2.45,
        "n": 10**5,
        "bounds": Bounds(c_max=0, h_max=1, tau_min=2, tau_max=2, contamination=0),
    }
    return Evidence.from_summary(**fields | changes)


def test_real_evidence_is_calibrated_for_its_own_precision():
    gaussian = Calibrated(eta=0.125).fit(summary())
    assert gaussian.worst_case_.learning_state.k == 67
    assert gaussian.coef_ == gaussian.best_learner_.repair(summary())
    assert gaussian.continuous
    heavy = Calibrated(eta=0.125).fit(summary(variance_gap_se=10 * summary().variance_gap_se))
    assert heavy.worst_case_.assessment_mse > 20 * gaussian.worst_case_.assessment_mse


class Wrapper(Learner):
    def __init__(self, base=None):
        self.base = base

    def prepare(self, m, n, k, bounds):
        self.base_ = clone(self.base)
        self.base_.prepare(m, n, k, bounds)

    def repair(self, evidence):
        return self.base_.repair(evidence)


def test_a_users_reference_enters_the_guarantee_inside_a_wrapper_too():
    # From b = 2 the farthest θ is −1, three times as far as from ĉ.
    evidence = summary(reference=2.0, variance_gap_se=0.2)
    alone = partway(0.5).fit(evidence)
    least_feasible = np.roots([9 + 3 / 67, -18, 9 - 0.5]).min()
    assert alone.best_params_["share"] == pytest.approx(least_feasible, rel=0.005)
    for wrapper in (Wrapper(partway(0.5)), ProjectedFallback(2.0, partway(0.5))):
        assert wrapper.fit(evidence).coef_ == alone.coef_
        assert wrapper.base_.worst_case_ == alone.worst_case_


@pytest.mark.parametrize(
    ("learner", "evidence", "message"),
    [
        (Calibrated(), summary(), "eta must be a finite number > 0; got None"),
        (Calibrated(eta=1), summary(bounds=Bounds()), "bounds must declare"),
        (Calibrated(Partway(), 1), summary(), r"Partway names no parameter .*\['share'\]"),
        (Calibrated(Partway(), 1, param="shar"), summary(), "one of 'share'; got 'shar'"),
        (Calibrated(Partway(), 1, param="share"), summary(), "param_range must be a pair"),
        (Calibrated(eta=1, param_range=(2, 1)), summary(), r"param_range\[1\] must be .* > 2"),
        (Calibrated(Posterior(), 1), summary(), "learner must be an instance of Learner"),
        (
            Calibrated(eta=1),
            summary().replace(reference=[0, 1], simulated=True),
            "one reference for all draws",
        ),
    ],
)
def test_refusals(learner, evidence, message):
    with pytest.raises((ValueError, TypeError), match=message):
        learner.fit(evidence)
