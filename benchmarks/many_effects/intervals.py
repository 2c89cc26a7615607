"""The gain interval beside Scheffé's and the c-value, and the coverage of each effect's own.

Run as ``python -m benchmarks.many_effects.intervals``.
"""

import numpy as np
from scipy import stats

from benchmarks.many_effects.biases import FRESH, SUITE, draw_states
from benchmarks.many_effects.coverage import from_segments
from benchmarks.many_effects.safety import design
from repairkit import RepairPipeline, VectorEvidence, VectorScenario, assess_repair
from repairkit.inference.effect_intervals import effect_intervals
from repairkit.learners import FunctionLearner, Recalibrate, Shrink

#: The spreads of the effects at Trippe, Deshpande and Broderick's three settings, with the share
#: of draws in which the c-value certifies a gain.
C_VALUE = {5.46: 0.90, 7.27: 0.46, 9.09: 0.05}
RULES = [Recalibrate(), Shrink("green_strawderman"), Shrink("kappa1"), Shrink("kappa2")]


def lengths(rng):
    print("Times shorter than Scheffé's, at a bias of length 6: least over three shapes")
    for d in (10, 20, 40, 100):
        shapes = np.ones(d), np.eye(d)[0], rng.standard_normal(d)
        ratios = np.empty((len(shapes), len(RULES)))
        for row, shape in enumerate(shapes):
            scenario = VectorScenario(
                theta=rng.normal(3, 2, d), bias=6 * shape / np.linalg.norm(shape), experimental_se=1
            )
            evidence = scenario.draw(500, rng)
            for column, rule in enumerate(RULES):
                ours = RepairPipeline(rule).fit(evidence).assess()
                theirs = assess_repair(evidence, ours.coef)
                ratios[row, column] = (
                    theirs.gain_interval.width.mean() / ours.gain_interval.width.mean()
                )
        print(f"  d={d:<4}Recalibrate {ratios[:, 0].min():.2f}, Shrink {ratios[:, 1:].min():.2f}")


def halfway_to_mean(evidence):
    estimates = evidence.experimental_coef
    return (estimates + estimates.mean(axis=-1, keepdims=True)) / 2


def c_value_certifies(estimates):
    """Return whether the c-value's 95% lower bound on the gain of halfway_to_mean is positive.

    With S the estimates' centred sum of squares and L the effects', the summed gain is
    X - L/4 - S/4, where X is noncentral chi-square at L/4. L and X each get half the error rate.
    """
    dof = estimates.shape[-1] - 1
    total = estimates.var(axis=-1) * (dof + 1)
    grid = np.linspace(1e-9, 4 * total.max(), 4000)
    least_gain = np.minimum.accumulate(stats.ncx2.ppf(0.025, dof, grid / 4) - grid / 4)
    upper = np.searchsorted(stats.ncx2.ppf(0.025, dof, grid), total)
    return least_gain[upper] - total / 4 > 0


def certificates(rng, d=50, draws=4000):
    print("Share of draws that certify a gain over the experiment, at one-sided 95%")
    pipeline = RepairPipeline(FunctionLearner(halfway_to_mean, continuous=True))
    shape = stats.zscore(rng.standard_normal(d)) / np.sqrt(d)
    for spread, quoted in C_VALUE.items():
        theta = spread * shape
        evidence = VectorScenario(theta=theta, bias=0, experimental_se=1).draw(draws, rng)
        report = pipeline.fit(evidence).assess(0.90, against="experiment")
        estimates = evidence.experimental_coef
        gain = np.mean((estimates - theta) ** 2 - (report.coef - theta) ** 2, axis=-1)
        print(
            f"  spread {spread}: ours {np.mean(report.verdict == 'improved'):.0%} (its limit holds "
            f"in {np.mean(report.gain_interval.low <= gain):.1%}), c-value "
            f"{c_value_certifies(estimates).mean():.0%} (quoted {quoted:.0%})"
        )


def each_effect(rng, d=10, draws=4000):
    theta = rng.normal(3, 2, d)
    evidence = from_segments(theta + 3 * np.eye(d)[0], theta, design(d, 6), draws, rng)
    covered = RepairPipeline().fit(evidence).assess().coef_interval.covers(theta)
    print(f"Least coverage of a tested effect, at 5 rows an arm: {covered.mean(axis=0).min():.1%}")


def untested_effects(rng, untested=20):
    print("Coverage of an untested effect: mean and least over the suite's and the fresh biases")
    for tested, draws, dof in ((5, 300, None), (10, 300, None), (10, 300, 8), (50, 100, None)):
        d, rates = tested + untested, []
        for kind, biases in {"Suite": SUITE, "Fresh": FRESH}.items():
            for bias in biases.values():
                theta, reference, se = draw_states(bias, d, draws, rng, kind)
                order = rng.permuted(np.tile(np.arange(d), (draws, 1)), axis=1)
                theta, reference = (np.take_along_axis(at, order, 1) for at in (theta, reference))
                se = rng.permutation(se)
                seen = se * np.sqrt(rng.chisquare(dof, theta.shape) / dof) if dof else se
                evidence = VectorEvidence(
                    observational_coef=reference,
                    experimental_coef=theta + se * rng.standard_normal(theta.shape),
                    experimental_se=np.where(np.arange(d) < tested, seen, np.inf),
                    dof=dof or np.inf,
                )
                rates.append(effect_intervals(evidence, 0.05).covers(theta)[:, tested:].mean())
        errors = f"{dof} dof" if dof else "known errors"
        print(f"  {tested} tested, {errors}: {np.mean(rates):.1%}, {min(rates):.1%}")


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    for study in (lengths, certificates, each_effect, untested_effects):
        study(generator)
