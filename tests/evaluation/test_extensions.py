"""References, targets, priors and spending, each against a closed form."""

import math
import pickle
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
from scipy import integrate, stats

from repairkit import Bounds, Evaluator, RepairPipeline, Results, Scenario, VectorScenario
from repairkit.assessors import Assessor, PlugIn
from repairkit.learners import FunctionLearner
from repairkit.policies import AdaptiveCapped, FixedDirect, Query, RawRows, Reservoir
from repairkit.risk import Trial, estimate_risk

HUGE = {"m": [10**14], "n": [10**14], "k": [16], "bounds": [Bounds()]}


def run(pipelines, grid, **options):
    return Evaluator(pipelines, grid, **{"rtol": 0.01, "random_state": 0} | options).run()


def shrunk(share, assessor=None, policy=None):
    def repair(evidence):
        return evidence.reference + share * (evidence.experimental_coef - evidence.reference)

    return RepairPipeline(FunctionLearner(repair), assessor or PlugIn(), policy)


def assert_within_error(frame, figure, exact):
    assert (abs(frame[figure] - exact) <= 4 * frame[f"{figure}_se"] + 1e-6 * abs(exact)).all()


def half_doses(history):
    """Spend half of the log, no cheap draw, and every diagnostic at dose 1/2."""
    is_first = history.used.diagnostic == 0
    return Query(observational=50 * is_first, diagnostic=16 * is_first, dose=0.5)


@pytest.mark.parametrize("policy", [None, RawRows()], ids=["fixed", "rows"])
def test_the_reference_is_a_grid_key_under_any_policy(policy):
    grid = {"h": [0.3], "m": [50], "n": [50], "k": [16], "reference": [-0.5, 1.0], "eta": [9]}
    results = run({"half": shrunk(0.5, policy=policy)}, grid, rtol=0.02)
    frame = results.frame
    assert_within_error(frame, "learning_mse", ((0.3 - frame.reference) ** 2 + 2.09 / 16) / 4)
    assert set(results.replay(1, 5).reference) == {1.0}
    assert list(results.best().reference) == [-0.5, 1.0]


def test_a_rare_crossing_of_the_users_reference_is_found():
    grid = HUGE | {"h": [0.3], "k": [4096], "reference": [0.1, 0.55]}
    frame = run({"whole": shrunk(1.0)}, grid).frame
    se = math.sqrt(2.09 / 4096)
    for row in frame.itertuples():
        gap = abs(0.3 - row.reference) / se
        # With a = M the plug-in errs by 2(M − b)(M − θ), and the sign is wrong past b.
        tail, _ = integrate.quad(
            lambda x, gap=gap: (2 * x * (x + gap)) ** 2 * math.exp(-x * gap - x * x / 2), 0, 10
        )
        exact = math.log(tail * se**4) + stats.norm.logpdf(gap)
        assert row.log_wrong_sign_mse == pytest.approx(exact, abs=0.1)


def miss(theta, coef):
    return abs(theta - coef)


class AlwaysOne(Assessor):
    target = lambda variance: variance  # noqa: E731

    def estimate(self, evidence, learner):
        return np.ones(evidence.shape)


def test_a_target_is_a_function_of_the_truth_or_of_the_scenario():
    pipelines = {"miss": shrunk(1.0, PlugIn(miss)), "noise": shrunk(1.0, AlwaysOne())}
    frame = run(pipelines, HUGE | {"h": [0.5]}).frame
    assert list(frame.target) == ["miss", "<lambda>"]
    assert_within_error(frame, "assessment_mse", np.array([2.25 / 16, 1.25**2]))
    report = shrunk(0.5, PlugIn(miss)).fit(Scenario(h=0.5, m=99, n=99, k=16), 0).assess()
    assert report.estimate == pytest.approx(abs(report.evidence.experimental_coef - report.coef))
    assert "miss" in str(report)


def test_functions_that_share_a_name_are_different_targets():
    def gain(theta):
        return theta

    targets = ["gain", gain, lambda theta: theta, lambda theta: -theta]
    results = run({"a": shrunk(0.5)}, HUGE | {"h": [0.5], "assessor__target": targets})
    assert list(results.frame.target) == ["gain", "gain()", "<lambda>", "<lambda> #2"]
    assert not results.compare("a", assessor__target="gain").same_target.any()


def test_the_plug_in_refuses_a_target_that_needs_the_scenario():
    with pytest.raises(ValueError, match=r"takes 'h'.*assessor of your own"):
        run({"a": shrunk(1, PlugIn(lambda h: h))}, HUGE | {"h": [0.5]}, on_error="raise")


def test_bayes_risks_and_their_differences_are_within_their_errors():
    spreads = np.array([0.1, 1])
    grid = HUGE | {"spread": spreads}
    derive = {"h": lambda spread: stats.norm(0.1, spread)}
    results = run({"half": shrunk(0.5), "whole": shrunk(1.0)}, grid, derive=derive)
    square = 0.01 + spreads**2
    half, whole = (square + (2 + square) / 16) / 4, (2 + square) / 16
    assert set(results.frame.status) == {"sampled"}
    assert results.frame.h[0] == "norm(0.1, 0.1)"
    assert_within_error(results.frame, "learning_mse", np.concatenate([half, whole]))
    assert_within_error(results.compare("half", "learning_mse"), "difference", whole - half)
    with pytest.raises(ValueError, match="has a prior on h"):
        results.replay(0)


def test_a_prior_on_two_fields_one_of_them_discrete_is_cached_and_saved(tmp_path):
    def study(chance):
        grid = HUGE | {"h": [stats.bernoulli(chance)], "tau": [stats.uniform(1, 2)]}
        return run({"whole": shrunk(1.0)}, grid, rtol=0.03, cache_dir=tmp_path)

    for chance in 0.2, 0.9:
        assert_within_error((results := study(chance)).frame, "learning_mse", (2 + chance) / 16)
    results.save(tmp_path / "file")
    assert Results.load(tmp_path / "file").frame.equals(results.frame)


def test_a_prior_on_the_reference():
    frame = run({"half": shrunk(0.5)}, HUGE | {"h": [0.3], "reference": [stats.norm(1, 2)]}).frame
    assert_within_error(frame, "learning_mse", (0.7**2 + 2**2 + 2.09 / 16) / 4)


@pytest.mark.skipif(not hasattr(stats, "Normal"), reason="They came with SciPy 1.15.")
def test_scipys_random_variables_are_priors_too(tmp_path):
    normal = stats.Normal(mu=0.1, sigma=0.5)
    grid = HUGE | {"h": [normal, 2 * stats.Uniform(a=0, b=1)]}
    frame = run({"whole": shrunk(1.0)}, grid, rtol=0.03, cache_dir=tmp_path).frame
    assert frame.h[0] == "Normal(mu=0.1, sigma=0.5)"
    assert_within_error(frame, "learning_mse", (2 + np.array([0.26, 4 / 3])) / 16)
    with pytest.raises(ValueError, match="must be on one number"):
        run({"whole": shrunk(1.0)}, HUGE | {"h": [stats.Normal(mu=[0, 1], sigma=1)]})


def test_a_prior_may_not_change_the_budget():
    @dataclass(frozen=True, kw_only=True)
    class Discounted(Scenario):
        share: float

        @property
        def budget(self):
            return self.m, self.n, self.k * self.share, self.bounds

    with pytest.raises(ValueError, match="no prior may change the counts"):
        run({"a": shrunk(1.0)}, HUGE | {"h": [0], "share": [stats.uniform()]}, scenario=Discounted)


def test_the_draws_spent_and_the_chosen_assessor_are_reported(tmp_path):
    pipelines = {
        "fixed": RepairPipeline(),
        "adaptive": RepairPipeline(policy=AdaptiveCapped(half_doses)),
    }
    results = run(pipelines, {"h": [0.3], "m": [100], "n": [100], "k": [16]}, rtol=0.05)
    frame = results.frame
    spent = frame[["spent_m", "spent_n", "spent_k", "spent_k_se"]]
    np.testing.assert_allclose(spent, [[100, 100, 16, 0], [50, 0, 16, 0]], atol=1e-9)
    assert [method.split(",")[0] for method in frame.assessed_by] == ["Stein", "PlugIn"]
    assert results.compare("fixed", "spent_m").ratio.item() == pytest.approx(0.5)
    results.save(tmp_path / "file")
    assert Results.load(tmp_path / "file").frame.equals(frame)


@pytest.mark.parametrize("state", [{"c": [5]}, {"zeta": [0.1]}, {"c": [stats.norm(0, 0.2)]}])
def test_a_state_outside_the_default_bounds_needs_a_choice(state):
    grid = {"h": [0.5], "m": [4096], "n": [4096], "k": [256]} | state
    with pytest.raises(ValueError, match=r"outside the default bounds.*Give 'bounds'"):
        run({"default": RepairPipeline()}, grid)
    frame = run({"default": RepairPipeline()}, grid | {"bounds": [Bounds(), Bounds.paper()]}).frame
    assert list(frame.in_bounds) == [True, False]
    assert_within_error(frame[:1], "learning_mse", (2.25 + state.get("zeta", [0])[0]) / 256)


def test_no_route_to_a_risk_clips_a_state_unasked():
    inside = Scenario(h=0.5, m=4096, n=4096, k=256)
    far, trial = pickle.loads(pickle.dumps(inside.replace(c=5))), Trial(RepairPipeline(), inside)
    assert not far.in_bounds
    for route in partial(Trial, RepairPipeline()), trial.at, RepairPipeline().fit:
        with pytest.raises(ValueError, match="outside the default bounds"):
            route(far)
        route(inside.replace(zeta=0.01))
    for bounds, exact in (Bounds(), 2.25 / 256), (Bounds.paper(), 3.5**2):
        risk = estimate_risk(
            Trial(RepairPipeline(), inside.replace(c=5, bounds=bounds)), random_state=0
        )
        assert risk.figures["learning_mse"] == pytest.approx(exact, rel=0.01)


def test_best_without_an_allowance_needs_a_choice():
    results = run({"never": shrunk(0.0), "whole": shrunk(1.0)}, HUGE | {"h": [0, 0.9]})
    for figure in "assessment_mse", "harm_probability":
        with pytest.raises(ValueError, match=r"never repairs.*best\(eta=0.1\)"):
            results.best(figure)
    assert list(results.best(eta=0.5).pipeline) == ["whole"]
    assert list(results.best(eta=math.inf).pipeline) == ["never"]
    assert list(results.best("learning_mse").pipeline) == ["whole"]
    assessors = {"plug-in": RepairPipeline(assessor=PlugIn()), "Stein": RepairPipeline()}
    assert list(run(assessors, HUGE | {"h": [0]}).best().pipeline) == ["Stein"]
    with pytest.raises(ValueError, match="whose grid has none"):
        run(assessors, HUGE | {"h": [0], "eta": [1]}).best(eta=0.5)


@dataclass(frozen=True, kw_only=True)
class BiasedDraws(Scenario):
    def draw(self, size, rng):
        evidence = super().draw(size, rng)
        return evidence.replace(experimental_coef=evidence.experimental_coef + 0.5)


@dataclass(frozen=True, kw_only=True)
class BiasedPoints(Scenario):
    def from_points(self, points):
        evidence, log_weight = super().from_points(points)
        return evidence.replace(experimental_coef=evidence.experimental_coef + 0.5), log_weight


@pytest.mark.parametrize("scenario", [BiasedDraws, BiasedPoints])
def test_no_policy_ignores_the_law_of_a_subclass(scenario):
    grid = {"h": [0], "m": [100], "n": [100], "k": [16], "bounds": [Bounds()]}
    frame = run({"fixed": shrunk(1.0)}, grid, scenario=scenario).frame
    assert_within_error(frame, "learning_mse", 2 / 16 + 0.5**2)
    for policy in AdaptiveCapped(half_doses), Reservoir(half_doses), RawRows():
        with pytest.raises(TypeError, match=f"would ignore {scenario.__name__}"):
            run({"a": shrunk(1.0, policy=policy)}, grid, scenario=scenario, on_error="raise")


def test_draws_never_keep_the_law_that_a_subclass_replaced():
    class Shifted(VectorScenario):
        def from_points(self, points):
            return super().from_points(points + 3)

    class ShiftedPolicy(FixedDirect):
        def from_points(self, points):
            return super().from_points(points + 3)

    state = {"theta": [0.0, 1.0], "bias": 0.5, "experimental_se": 1}
    for policy, kind in (FixedDirect(), Shifted), (ShiftedPolicy(), VectorScenario):
        means = policy.fit(kind(**state)).sample(400, 0).experimental_coef.mean(axis=0)
        assert means == pytest.approx([3, 4], abs=0.2)
    grid = {"h": [0], "m": [100], "n": [100], "k": [16]}
    with pytest.raises(ValueError, match=r"BiasedPoints .* must write draw"):
        run({"a": shrunk(1.0)}, grid, scenario=BiasedPoints).replay(0)


@pytest.mark.parametrize(("dof", "figure"), [(1, "learning"), (2, "learning"), (4, "assessment")])
def test_an_infinite_bayes_risk_is_unresolved(dof, figure):
    """The learning MSE grows as h², and the assessment MSE as h⁴."""
    row = run({"whole": shrunk(1.0)}, HUGE | {"h": [stats.t(dof, 0, 0.1)]}, rtol=0.1).frame.iloc[0]
    assert row.status == "unresolved"
    assert row.error.startswith(f"{figure}_mse is infinite")


def test_a_heavy_prior_with_a_finite_risk_and_a_table_of_chances():
    priors = [stats.t(6, 0, 0.5), stats.rv_discrete(values=([0, 0.5], [0.2, 0.8]))]
    frame = run({"whole": shrunk(1.0)}, HUGE | {"h": priors}, rtol=0.05).frame
    assert set(frame.status) == {"sampled"}
    assert_within_error(frame, "learning_mse", (2 + 0.25 * np.array([6 / 4, 0.8])) / 16)
