"""Risks under adaptive policies: their speed against plain sampling, and their error bars.

python -m benchmarks.adaptive_risk [--coverage]
"""

import argparse
import math
import time

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.stopping_oracle import stopped_risks
from repairkit import RepairPipeline, Scenario
from repairkit.assessors import PlugIn, PooledQ
from repairkit.learners import ClippedMean, DiagnosticAbstention, NoRepair, PreTest
from repairkit.policies import AdaptiveCapped, Query, Reservoir, StopWhenPrecise, StopWhenSignClear
from repairkit.risk import Trial, estimate_risk
from repairkit.risk.sampling import sample_risk

RTOL = 1e-2
HUGE = {"m": 10**12, "n": 10**12}
CHECKED = ("learning_mse", "assessment_mse", "log_wrong_sign_mse")


def four_steps(history):
    """Spend the whole budget, a quarter at a time. That is the fixed design."""
    left, steps = history.left._asdict(), max(4 - history.step, 1)
    return Query(**{name: np.ceil(count / steps) for name, count in left.items()})


def random_doses(history):
    """Take 32 diagnostics at a random dose until M is 3 standard errors from b."""
    is_open = abs(history.experimental_coef - history.reference) < 3 * history.experimental_se
    dose = history.rng.uniform(0.5, 1, history.size)
    return Query(**history.left._asdict() | {"diagnostic": 32 * is_open}, dose=dose)


def gate(rule, eta=0.06):
    return RepairPipeline(DiagnosticAbstention(eta), PooledQ(), AdaptiveCapped(rule))


def plain(rule, learner=None):
    return RepairPipeline(learner or ClippedMean(), PlugIn(), AdaptiveCapped(rule))


SIGN, SMALL = StopWhenSignClear(), Scenario(h=0.5, m=4096, n=4096, k=64)
RARE = {
    "The gate, `StopWhenSignClear`": (gate(SIGN), Scenario(h=0.6, k=256, **HUGE)),
    "The gate, `StopWhenSignClear`, cap 10⁹": (gate(SIGN), Scenario(h=0.6, k=10**9, **HUGE)),
    "The gate, random doses": (gate(random_doses), Scenario(h=0.6, k=256, **HUGE)),
    "The gate, four steps": (gate(four_steps), Scenario(h=0.5, k=256, **HUGE)),
}
COMMON = {
    "`ClippedMean`, `StopWhenSignClear`": (plain(SIGN), SMALL),
    "`ClippedMean`, `StopWhenPrecise`": (plain(StopWhenPrecise(0.5)), SMALL.replace(k=2000)),
    "`ClippedMean`, four steps": (plain(four_steps), SMALL.replace(h=0.1, m=50, n=0)),
    "`PreTest`, random doses": (plain(random_doses, PreTest()), SMALL.replace(k=256)),
    "The gate, `StopWhenSignClear`, noisy Q": (gate(SIGN), SMALL.replace(h=0.3)),
    "`NoRepair`, whose loss is nearly constant": (plain(SIGN, NoRepair()), SMALL),
}


def timed(function, *arguments, **options):
    start = time.process_time()
    result = function(*arguments, **options)
    return time.process_time() - start, result


def plain_seconds(pipeline, scenario, risk):
    """Project plain sampling's time, from its time for one draw and the variance of the loss."""
    metrics = {"square": lambda draws: draws.assessment_loss**2}
    squared = estimate_risk(Trial(pipeline, scenario, metrics=metrics), rtol=RTOL, random_state=0)
    needed = (squared.figures["square"] / risk.figures["assessment_mse"] ** 2 - 1) / RTOL**2
    trial, rng = Trial(pipeline, scenario), np.random.default_rng(0)
    seconds, sample = timed(sample_risk, trial, 1e-4, 2**15, rng)
    return needed * seconds / sample.draws


def speed():
    print("| Cell, at rtol=0.01 | Assessment MSE | Ours | Plain sampling | Ratio |")
    print("|---|---|---|---|---|")
    for name, (pipeline, scenario) in (RARE | COMMON).items():
        trial = Trial(pipeline, scenario)
        runs = [timed(estimate_risk, trial, rtol=RTOL, random_state=seed) for seed in range(5)]
        ours, risk = np.median([seconds for seconds, _ in runs]), runs[0][1]
        if name in RARE:
            theirs, mark = plain_seconds(pipeline, scenario, risk), " (projected)"
        else:
            rng = np.random.default_rng(0)
            theirs, mark = timed(sample_risk, trial, RTOL, 2**24, rng)[0], ""
        print(
            f"| {name} | {risk.figures['assessment_mse']:.3g} | {ours:.2f} s | "
            f"{theirs:.3g} s{mark} | {theirs / ours:.3g}× |"
        )


def coverage_cells(count, rng):
    """Yield a kind, a pipeline, a scenario and the truth, which is found in another way."""
    for index in range(count):
        k = round(2 ** rng.uniform(4, 11))
        eta = 2 ** rng.uniform(3, 6) / k
        rules = (
            (DiagnosticAbstention(eta), PooledQ()) if index % 4 > 1 else (ClippedMean(), PlugIn())
        )
        h = rng.choice([-1, 1]) * min(rng.uniform(1, 10) / k**0.5, rng.uniform(0.7, 1))
        scenario = Scenario(c=rng.uniform(-0.9, 0.9), h=h, tau=rng.uniform(1, 2.5), k=k, **HUGE)
        if index % 2:
            truth = stopped_risks(RepairPipeline(*rules), scenario)
            wrong = truth["log_wrong_sign_mse"]
            truth["log_wrong_sign_mse"] = math.log(wrong) if wrong else -math.inf
            yield "`StopWhenSignClear`", RepairPipeline(*rules, Reservoir(SIGN)), scenario, truth
            continue
        m, n = (round(k ** rng.uniform(1, 4)) for _ in range(2))
        scenario = scenario.replace(m=m, n=n)
        fixed = estimate_risk(Trial(RepairPipeline(*rules), scenario), rtol=3e-4, random_state=0)
        pipeline = RepairPipeline(*rules, AdaptiveCapped(four_steps))
        yield "Four steps", pipeline, scenario, fixed.figures


def coverage(count=120, seeds=3):
    scores = []
    for kind, pipeline, scenario, truth in coverage_cells(count, np.random.default_rng(0)):
        for seed in range(seeds):
            trial = Trial(pipeline, scenario)
            found = estimate_risk(trial, rtol=RTOL, random_state=[seed, len(scores)]).figures
            # The quadrature leaves out the noise in Q, so it says nothing of a loss that small.
            names = [name for name in CHECKED if truth[name] > (-700 if "log" in name else 1e-15)]
            errors = {name: (found[name] - truth[name]) / found[f"{name}_se"] for name in names}
            scores.append({"kind": kind} | errors)
    print("| Rule | " + " | ".join(f"`{name}`" for name in CHECKED) + " | Over 5 se |")
    print("|---" * (len(CHECKED) + 2) + "|")
    for kind, group in pd.DataFrame(scores).groupby("kind"):
        sizes = [group[name].dropna().abs() for name in CHECKED]
        shares = " | ".join(f"{(size <= 2).mean():.1%} of {len(size)}" for size in sizes)
        print(f"| {kind} | {shares} | {sum((size > 5).sum() for size in sizes)} |")


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--coverage", action="store_true", help="check the error bars instead")
    with threadpool_limits(1):
        coverage() if parser.parse_args(arguments).coverage else speed()


if __name__ == "__main__":
    main(None)
