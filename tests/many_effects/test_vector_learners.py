"""The learners for many effects, against formulas, dense algebra and simulation."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from repairkit import Evidence, RepairPipeline, VectorEvidence, VectorScenario
from repairkit.checks import ContractError, check_learner
from repairkit.inference.bias.trend import Trend
from repairkit.inference.jacobian import Jacobian
from repairkit.learners import (
    AdaptiveThreshold,
    DiagnosticAbstention,
    Each,
    FunctionLearner,
    PreTest,
    Recalibrate,
    Shrink,
)
from repairkit.risk import DrawByDrawWarning

SHRINKERS = [Shrink("green_strawderman"), Shrink("kappa1"), Shrink("kappa2")]
SE = np.sqrt(np.geomspace(0.4, 2.5, 10))


def risk(learner, draws=1500, **state):
    scenario = VectorScenario(**state)
    evidence = scenario.draw(draws, np.random.default_rng(0))
    return evidence.average((learner.fit(evidence).coef_ - scenario.true_effect) ** 2).mean()


def test_shrink_follows_the_published_formulas():
    reference, gaps = np.arange(10.0), np.random.default_rng(0).normal(0, 2, 10)
    evidence = VectorEvidence(
        observational_coef=reference, experimental_coef=reference + gaps, experimental_se=SE
    )
    v = SE**2
    factors = 8 / sum(gaps**2 / v), sum(v) / sum(gaps**2), sum(v**2) * v / sum(gaps**2 * v**2)
    for learner, factor in zip(SHRINKERS, factors, strict=True):
        assert_allclose(learner.fit(evidence).coef_, reference + np.maximum(1 - factor, 0) * gaps)


def test_the_trend_is_a_mixture_of_gaussian_densities():
    rng = np.random.default_rng(1)
    gaps, terms = rng.normal(1, 2, 10), rng.standard_normal((3, 10))
    sizes, chances = np.array([[0, 0, 0], [2, 0.5, 1]]), np.array([0.3, 0.7])
    trend = Trend(gaps, SE**2, terms, np.full((1, 10), 0.5), sizes, chances)
    covariances = [np.diag(SE**2 + 0.5) + terms.T * size**2 @ terms for size in sizes]
    logs = np.log(chances) + [stats.multivariate_normal(cov=at).logpdf(gaps) for at in covariances]
    assert_allclose(trend.log_density - 5 * np.log(2 * np.pi), special.logsumexp(logs))
    scores = [-np.linalg.solve(at, gaps) for at in covariances]
    assert_allclose(trend.score[0], special.softmax(logs) @ scores)


def test_a_factored_jacobian_acts_as_its_matrix():
    diagonal, row, *factors = np.random.default_rng(2).standard_normal((6, 12))
    left, right = np.reshape(factors, (2, 2, 12))
    jacobian = Jacobian.of_factors(diagonal, left, right).scale_rows(row).plus_identity(-1)
    matrix = row[:, None] * (np.diag(diagonal) + left.T @ right) - np.eye(12)
    assert_allclose(jacobian.trace(), np.trace(matrix))
    assert_allclose(jacobian.trace_of_square(), np.trace(matrix @ matrix))
    assert_allclose(jacobian.premultiplied(row), row @ matrix)


def test_the_structured_jacobian_of_many_effects_is_the_slope_of_the_repair():
    scenario = VectorScenario(theta=np.linspace(0, 9, 300), bias=0.2, experimental_se=1)
    evidence = scenario.draw(1, np.random.default_rng(3))[0]
    step = 1e-5 * np.random.default_rng(4).standard_normal(300)
    above, below = (
        Recalibrate().repair(evidence.replace(experimental_coef=evidence.experimental_coef + at))
        for at in (step, -step)
    )
    assert_allclose(
        Recalibrate().jacobian(evidence).dense() @ step, (above - below) / 2, atol=1e-11
    )


@pytest.mark.parametrize(
    "learner", [Recalibrate(), *SHRINKERS, Each(PreTest()), Each(AdaptiveThreshold())], ids=repr
)
@pytest.mark.filterwarnings("error::repairkit.risk.DrawByDrawWarning")
def test_built_in_learners_keep_the_contract(learner):
    check_learner(learner, many_effects=True)


class WrongJacobian(Shrink):
    def jacobian(self, evidence):
        return super().jacobian(evidence).plus_identity(0.1)


def all_or_nothing(evidence):
    gaps = evidence.experimental_coef - evidence.reference
    return evidence.reference + gaps * (np.sum(gaps**2, axis=-1, keepdims=True) > 20)


def mixes_draws(evidence):
    return evidence.reference + np.mean(evidence.experimental_coef - evidence.reference)


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (WrongJacobian(), "jacobian that is off"),
        (FunctionLearner(all_or_nothing, continuous=True), "jump"),
    ],
)
def test_the_checks_name_a_broken_rule(learner, message):
    with pytest.raises(ContractError, match=message):
        check_learner(learner, many_effects=True)


def test_a_rule_that_mixes_draws_passes_with_a_warning():
    with pytest.warns(DrawByDrawWarning):
        check_learner(FunctionLearner(mixes_draws), many_effects=True)


def test_recalibrate_beats_the_published_rules_on_a_structured_bias():
    theta = np.random.default_rng(4).normal(3, 2, 10)
    state = {"theta": theta, "bias": 1 + 0.7 * theta, "experimental_se": SE}
    assert 2 * risk(Recalibrate(), **state) < min(risk(each, **state) for each in SHRINKERS)


@pytest.mark.parametrize("errors", [2.0, 3.0, 4.0, 1e6])
def test_recalibrate_is_safe_where_noisy_effects_break_the_pattern(errors):
    se = np.r_[30, 30, 20, np.ones(17)]
    bias = errors * se * (se > 1)
    ours = risk(Recalibrate(), theta=np.arange(20), bias=bias, experimental_se=se)
    assert ours < 1.6 * np.mean(se**2)


@pytest.mark.parametrize("unit", [1e-12, -1, 1e12])
def test_the_repair_ignores_units_and_order(unit):
    rng = np.random.default_rng(5)
    log, order = rng.normal(3, 2, 10), rng.permutation(10)
    trial, covariance = 0.6 * log + rng.standard_normal(10), np.outer(SE, SE) * (np.eye(10) + 1) / 2

    def report(scale, at):
        evidence = VectorEvidence.from_summary(
            observational_coef=scale * log[at],
            experimental_coef=scale * trial[at],
            experimental_cov=scale**2 * covariance[np.ix_(at, at)],
            dof=12,
        )
        return RepairPipeline().fit(evidence).assess()

    plain, other = report(1, np.arange(10)), report(unit, order)
    assert_allclose(other.coef / unit, plain.coef[order], rtol=1e-8)
    assert_allclose(np.divide(other.gain_interval, unit**2), plain.gain_interval, rtol=1e-7)


def test_one_effect_gets_the_scalar_default():
    fields = {"observational_coef": 5, "experimental_coef": 2, "experimental_se": 0.8, "dof": 9}
    fields["observational_se"] = 0.1
    one = RepairPipeline().fit(Evidence.from_summary(**fields)).assess()
    evidence = VectorEvidence.from_summary(**{name: [at] for name, at in fields.items()})
    many = RepairPipeline().fit(evidence).assess()
    assert_allclose(
        [*many.coef, many.estimate, *many.gain_interval],
        [one.coef, one.estimate, *one.gain_interval],
    )


def test_each_is_the_scalar_rule_on_every_effect():
    fields = {"observational_coef": 1.0, "observational_se": 0.3, "experimental_se": 1.0}
    trial = [1.2, 3.0, -7.0]
    alone = [
        AdaptiveThreshold().fit(Evidence.from_summary(**fields, experimental_coef=at)).coef_
        for at in trial
    ]
    evidence = VectorEvidence(**fields, experimental_coef=trial)
    assert_allclose(Each(AdaptiveThreshold()).fit(evidence).coef_, alone)
    with pytest.raises(ValueError, match="one effect only"):
        DiagnosticAbstention(eta=1).fit(evidence)


def test_memory_is_linear_in_the_effects():
    def peak(d):
        scenario = VectorScenario(theta=np.linspace(0, 9, d), bias=1, experimental_se=1)
        evidence = scenario.draw(1, np.random.default_rng(0))[0]
        tracemalloc.start()
        RepairPipeline().fit(evidence).assess()
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    assert peak(8000) < 5 * peak(2000)
