"""Rules with plain control flow, randomness or a fitted model get their true risks."""

import math
import warnings

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression

from repairkit import Evaluator, Evidence, RepairPipeline, Scenario
from repairkit.assessors import Assessor, PlugIn, Stein
from repairkit.checks import check_assessor, check_learner
from repairkit.learners import FunctionLearner, Learner, ProjectedFallback
from repairkit.minimax import worst_case
from repairkit.policies import RawRows
from repairkit.risk import DrawByDrawWarning, Trial, estimate_risk

# With so large a log, b = 0 and M ~ N(0.5, 2.25/64).
STATE = Scenario(h=0.5, m=10**14, n=10**14, k=64)
SE = 1.5 / 8


def measure(learner, assessor=None, scenario=STATE, rtol=5e-3, **options):
    trial = Trial(RepairPipeline(learner, assessor or PlugIn()), scenario, **options)
    return estimate_risk(trial, rtol=rtol, random_state=0).figures


def assert_close(figures, name, truth):
    assert abs(figures[name] - truth) <= 4 * figures[f"{name}_se"] + 1e-6 * abs(truth)


def quadrature(repair):
    def loss(mean):
        return (repair(mean) - 0.5) ** 2 * math.exp(-(((mean - 0.5) / SE) ** 2) / 2)

    edges = [-2 * SE, 0.3, 2 * SE, 0.6, 0.63]
    return integrate.quad(loss, -2, 3, points=edges)[0] / (SE * math.sqrt(math.tau))


def gate(mean):
    return mean if abs(mean) > 2 * SE else 0.0


@pytest.mark.parametrize(
    "repair",
    [
        gate,
        lambda mean: max(mean, 0.3),
        lambda mean: 0.3,
        lambda mean: mean if np.all(abs(mean) > 2 * SE) else 0 * mean,
        lambda mean: mean if np.any(abs(mean) > 2 * SE) else 0 * mean,
        lambda mean: 0 * mean if np.all((mean > 0.6) & (mean < 0.63)) else mean,
        lambda mean: mean - np.asarray(mean).mean() / 2,
    ],
)
def test_the_answer_on_one_data_set_is_the_definition(repair):
    with pytest.warns(DrawByDrawWarning, match="faster"):
        figures = measure(FunctionLearner(lambda e: repair(e.experimental_coef)))
    assert_close(figures, "learning_mse", quadrature(repair))


@pytest.mark.filterwarnings("ignore::repairkit.risk.DrawByDrawWarning")
def test_a_per_draw_optimiser_is_assessed_by_stein():
    def ridge(e):
        def slope(a):
            return a - e.experimental_coef + a

        reach = abs(e.experimental_coef) + 1
        return optimize.brentq(slope, -reach, reach)

    bias = {"bias": lambda draws: draws.estimate - draws.gain}
    figures = measure(FunctionLearner(ridge, continuous=True), Stein(), rtol=0.02, metrics=bias)
    assert_close(figures, "learning_mse", 0.25**2 + SE**2 / 4)
    assert abs(figures["bias"]) < 4 * figures["bias_se"] + 1e-4 < SE**2 / 10


def test_a_derivative_may_use_if():
    class Floored(Learner):
        continuous = True

        def repair(self, evidence):
            return np.maximum(evidence.experimental_coef, 0.4)

        def derivative(self, evidence):
            return 1.0 if evidence.experimental_coef > 0.4 else 0.0

    trial = Trial(RepairPipeline(Floored(), Stein()), STATE)
    evidence = trial.policy.sample(100, 0)
    with pytest.warns(DrawByDrawWarning):
        reports = trial.run(evidence).estimate
    by_differences = RepairPipeline(FunctionLearner(Floored().repair, continuous=True), Stein())
    assert reports == pytest.approx(Trial(by_differences, STATE).run(evidence).estimate)


@pytest.mark.filterwarnings("ignore::repairkit.risk.DrawByDrawWarning")
def test_a_nested_rule_and_an_assessor_may_use_if():
    class Positive(Assessor):
        def __init__(self, floor=max):
            self.floor = floor

        def estimate(self, evidence, learner):
            return self.floor(PlugIn().estimate(evidence, learner) - 0.2, 0)

    def figures(repair, floor):
        base = FunctionLearner(lambda e: repair(e.experimental_coef))
        return measure(ProjectedFallback(0.3, base), Positive(floor), rtol=0.05)

    vectorised = figures(lambda mean: mean * (abs(mean) > 2 * SE), np.maximum)
    assert figures(gate, max) == pytest.approx(vectorised, nan_ok=True)


@pytest.mark.parametrize(
    "repair",
    [
        lambda e: np.where(e.experimental_coef > 0.3, e.experimental_coef, e.reference),
        lambda e: e.experimental_coef if np.all(e.experimental_variance > -1) else None,
    ],
)
def test_a_vectorised_rule_is_run_in_batches(repair):
    with warnings.catch_warnings(action="error"):
        assert measure(FunctionLearner(repair))["learning_mse"] > 0


def test_an_array_of_one_number_is_an_answer_to_one_data_set():
    def repair(e):
        means = np.atleast_1d(e.experimental_coef)
        return means if np.all(abs(means) > 2 * SE) else 0 * means

    with pytest.warns(DrawByDrawWarning):
        assert_close(measure(FunctionLearner(repair)), "learning_mse", quadrature(gate))


def test_a_rule_that_takes_only_batches_may_not_mix_their_draws():
    def gated(e, summary=lambda flags: flags):
        means = e.experimental_coef.copy()
        means[summary(abs(means) <= 2 * SE)] = 0
        return means

    assert_close(measure(FunctionLearner(gated)), "learning_mse", quadrature(gate))
    with pytest.warns(DrawByDrawWarning), pytest.raises(TypeError, match="item assignment"):
        measure(FunctionLearner(lambda e: gated(e, np.all)))


def test_a_rule_is_probed_with_the_reference_that_it_will_be_told():
    def repair(e):
        return gate(e.experimental_coef) if e.has_own_reference else e.experimental_coef

    with pytest.warns(DrawByDrawWarning):
        figures = measure(FunctionLearner(repair), scenario=STATE.replace(reference=0.0))
    assert_close(figures, "learning_mse", quadrature(gate))


def ties(means):
    return abs(np.asarray(means) - 0.6) < 5e-4


@pytest.mark.parametrize(
    "repair",
    [
        lambda e: e.reference if np.any(ties(e.experimental_coef)) else e.experimental_coef,
        lambda e: e.experimental_coef * (1 - ties(e.experimental_coef).max()),
        lambda e: e.reference if True in ties([e.experimental_coef]) else e.experimental_coef,
        lambda e: e.experimental_coef * (True not in ties([e.experimental_coef])),
    ],
    ids=["a summary", "no branch", "no summary by name", "neither"],
)
def test_a_guard_that_one_rare_draw_trips_does_not_spoil_its_batch(repair):
    with pytest.warns(DrawByDrawWarning):
        figures = measure(FunctionLearner(repair), rtol=2e-3)
    # Two draws in a thousand are ties, and each costs 0.25 in place of 0.01.
    assert figures["learning_mse"] == pytest.approx(SE**2 + 0.24 * 0.00185, rel=0.02)


def test_a_guard_in_an_assessor_may_read_the_learners_coefficients():
    class Wary(Assessor):
        def estimate(self, evidence, learner):
            return np.full(evidence.shape, np.any(ties(learner.coef_)))

    with pytest.warns(DrawByDrawWarning):
        figures = measure(None, Wary(), metrics={"alarms": lambda draws: draws.estimate})
    assert figures["alarms"] == pytest.approx(0.00185, abs=1e-3)


def test_the_evaluator_says_once_that_vectorising_is_faster():
    pipeline = RepairPipeline(FunctionLearner(lambda e: gate(e.experimental_coef)), PlugIn())
    grid = {"h": [0, 0.5], "m": [4096], "n": [4096], "k": [16, 64]}
    with pytest.warns(DrawByDrawWarning) as caught:
        frame = Evaluator({"if": pipeline}, grid, rtol=0.1, random_state=0).run().frame
    assert (len(caught), set(frame.status)) == (1, {"ok"})


def test_the_worst_case_of_a_constant():
    pipeline = RepairPipeline(FunctionLearner(lambda e: 0.3, continuous=True), PlugIn())
    with pytest.warns(DrawByDrawWarning):
        worst = worst_case(pipeline, m=4096, n=4096, k=64)
    assert worst.learning_mse == pytest.approx(2.3**2)


RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    "repair",
    [
        lambda e: e.experimental_coef if RNG.random() < 0.5 else e.reference,
        lambda e: e.experimental_coef if RNG.random() < 1e-4 else e.reference,
        lambda e: e.experimental_coef + np.random.default_rng().normal(size=e.shape),
        lambda e: e.experimental_coef * (np.random.default_rng().random() > 0.1),
        lambda e: e.experimental_coef * (stats.norm.rvs() < 4),
    ],
)
def test_other_randomness_is_refused(repair):
    with pytest.raises(ValueError, match="random_normal"):
        measure(FunctionLearner(repair))


def test_passing_at_one_budget_does_not_clear_a_rule_that_branches_on_it():
    rule = FunctionLearner(lambda e: e.reference + (stats.norm.rvs() if e.k < 20 else 0))
    assert measure(rule)["learning_mse"] == pytest.approx(0.25, rel=1e-3)
    with pytest.raises(ValueError, match="random_normal"):
        measure(rule, scenario=STATE.replace(k=16))


class FirstHalf(Learner):
    """The mean of a random half of the experiment, given the mean of all of it."""

    continuous, n_random = True, 1

    def repair(self, evidence):
        return evidence.experimental_coef + evidence.experimental_se * evidence.random_normal()


class SecondHalf(Assessor):
    n_random = 1

    def estimate(self, evidence, learner):
        mean = evidence.experimental_coef - evidence.experimental_se * evidence.random_normal()
        a, b = learner.coef_, evidence.reference
        return (a - b) * (2 * mean - a - b)


def test_sample_splitting_has_its_closed_form_risks():
    figures = measure(FirstHalf(), SecondHalf(), rtol=1e-3)
    half = 2 * SE**2
    assert_close(figures, "learning_mse", half)
    assert_close(figures, "assessment_mse", 4 * half * (0.25 + half))


def test_stein_stays_unbiased_for_a_randomised_rule():
    figures = measure(FirstHalf(), Stein(), metrics={"bias": lambda d: d.estimate - d.gain})
    assert abs(figures["bias"]) < 4 * figures["bias_se"] + 1e-5 < SE**2 / 10


def test_a_rare_event_that_the_randomness_shares_in_is_found():
    figures = measure(FirstHalf(), scenario=STATE.replace(k=1024), rtol=1e-3)
    harm = 2 * special.ndtr(-0.5 / math.sqrt(2 * 2.25 / 1024))
    assert figures["harm_probability"] == pytest.approx(harm, rel=0.2, abs=0)


def test_randomised_and_plain_rules_see_the_same_data():
    small = Scenario(h=0.5, m=20, n=20, k=20)
    trials = [Trial(RepairPipeline(rule, policy=RawRows()), small) for rule in (FirstHalf(), None)]
    streams = np.random.default_rng(1), np.random.default_rng(1)
    for _ in range(2):
        one, other = (t.policy.sample(9, rng) for t, rng in zip(trials, streams, strict=True))
        assert one.experimental_coef.tolist() == other.experimental_coef.tolist()


def test_a_randomised_rule_on_real_data_follows_its_seed():
    evidence = Evidence.from_summary(
        observational_coef=5, observational_se=0.1, experimental_coef=2, experimental_se=0.5
    )
    pipeline = RepairPipeline(FirstHalf(), SecondHalf())
    coefs = [pipeline.fit(evidence, seed).assess().coef for seed in (0, 0, 1)]
    assert coefs[0] == coefs[1] != coefs[2]
    with pytest.raises(ValueError, match="n_random = 1"):
        FunctionLearner(lambda e: e.random_normal()).fit(evidence)
    assert check_learner(FirstHalf) is check_assessor(SecondHalf) is None


def test_a_learner_can_hold_a_fitted_model():
    class Learned(Learner):
        def __init__(self, model=None):
            self.model = model

        def repair(self, evidence):
            means = np.reshape(evidence.experimental_coef, (-1, 1))
            return self.model.predict(means).reshape(evidence.shape)

    halving = FrozenEstimator(LinearRegression().fit([[0], [2]], [0, 1]))
    assert_close(measure(Learned(halving)), "learning_mse", 0.25**2 + SE**2 / 4)
