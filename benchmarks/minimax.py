"""The calibrated rule against the paper's pipelines and the lower bound, and the planner's costs.

Run as ``python -m benchmarks.minimax [seed]``. Without a seed the rich budgets are drawn afresh.
"""

import secrets
import sys
import time
from itertools import product

import numpy as np

from repairkit import Bounds, RepairPipeline, theory
from repairkit.assessors import CorrectedQ, PooledQ, Posterior, Projected, RateSelected, Stein
from repairkit.learners import ClippedMean, DiagnosticAbstention, ProjectedFallback, SoftAbstention
from repairkit.minimax import Calibrated, InfeasibleError, lower_bound, worst_case
from repairkit.planning import plan_budget

# k, m = n, z and the contamination.
REFERENCE = [
    (16, 128, 8, 0),
    (64, 4096, 8, 0),
    (64, 64**3, 8, 0),
    (1024, 1024**3, 8, 0),
    (1024, 1024**3, 32, 0),
]
LARGE_Z = [(1024, 1024**3, z, 0) for z in (64, 128, 256, 512)]
OTHERS = [(64, 64**3, 32, 0), (256, 256**3, 4, 0), (256, 256, 8, 0), (64, 64**3, 16, 0.25)]


def rich_budgets(seed, count=8):
    rng = np.random.default_rng(seed)
    ks = sorted(round(2**exponent) for exponent in rng.uniform(6, 12, count).tolist())
    return [(k, k**3, round(2 ** rng.uniform(3, 5), 1), 0) for k in ks]


def paper_pipelines(eta, k):
    learners = {
        "mean": ClippedMean(),
        "gate": DiagnosticAbstention(eta),
        "gate, fixed slack": DiagnosticAbstention(eta, slack="fixed"),
        "magnitude gate": DiagnosticAbstention(eta, gate=False),
    }
    if k * eta >= 4 * Bounds.paper().variance_bound:
        learners["fallback"] = ProjectedFallback(eta)
    pairs = [*product(learners, (PooledQ, CorrectedQ, Projected))]
    pairs += product(["mean"], (Stein, RateSelected))
    return {
        f"{name} + {assessor.__name__}": RepairPipeline(learners[name], assessor())
        for name, assessor in pairs
    }


def timed(timings, name, function, *args, **kwargs):
    start = time.perf_counter()
    result = function(*args, **kwargs)
    timings.setdefault(name, []).append(time.perf_counter() - start)
    return result


def calibrated_gate(eta, budget, timings):
    gate = Calibrated(DiagnosticAbstention(slack="fixed"), eta, assessor=PooledQ())
    try:
        timed(timings, "calibration", gate.prepare, *budget)
    except InfeasibleError:
        return np.inf
    return gate.worst_case_.assessment_mse


def compare(k, m, z, contamination, timings):
    eta, budget = z / k, (m, m, k, Bounds.paper(contamination))
    ours = Calibrated(SoftAbstention(), eta)
    timed(timings, "calibration", ours.prepare, *budget)
    # Checked again on other points than the calibration's, at a tighter tolerance.
    pipeline = RepairPipeline(ours.best_learner_, Posterior())
    worst = timed(timings, "worst_case", worst_case, pipeline, *budget, rtol=3e-4, random_state=1)
    constant = Calibrated(SoftAbstention(), eta, param="penalty")
    timed(timings, "calibration", constant.prepare, *budget)
    bound = timed(timings, "lower_bound", lower_bound, eta, *budget).assessment_mse
    rivals = {
        name: timed(timings, "worst_case", worst_case, rival, *budget)
        for name, rival in paper_pipelines(eta, k).items()
    }
    feasible = {name: at.assessment_mse for name, at in rivals.items() if at.is_feasible(eta)}
    best, risk = min(feasible, key=feasible.get), worst.assessment_mse
    gate = calibrated_gate(eta, budget, timings)
    risks = (bound, risk, constant.worst_case_.assessment_mse, gate, feasible[best])
    return (
        k,
        "k³" if m == k**3 else m,
        z,
        contamination,
        *(significant(k * k * value) for value in risks),
        best,
        f"{worst.learning_mse / eta:.3f}",
        significant(feasible[best] / risk),
        f"{risk / bound:.2f}",
    )


def significant(value):
    return np.format_float_positional(value, 3, fractional=False, trim="-")


def print_table(title, header, rows):
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def plan_rows(timings):
    settings = [(1, 100, mse) for mse in (1e-2, 1e-4, 1e-6, 1e-8)]
    settings += [(0.1, 100, 1e-6), (10, 100, 1e-6), (1, 10_000, 1e-6), (1, 1_000_000, 1e-6)]
    for w, price, mse in settings:
        prices = {"observational_price": w, "diagnostic_price": price}
        plan = timed(timings, "plan_budget", plan_budget, mse=mse, **prices)
        ratios = (
            (w * plan.m + plan.n) * mse / (w + 1),
            plan.k * mse**0.5,
            plan.cost / theory.acquisition_cost(mse, **prices),
        )
        counts = (f"{count:.2e}" for count in (plan.m, plan.n, plan.cost))
        yield w, f"{price:,}", f"{mse:.0e}", plan.k, *counts, *map(significant, ratios)


def main(seed=None):
    seed = secrets.randbelow(10**6) if seed is None else seed
    timings = {}
    header = ["k", "m = n", "z", "Δ", "Bound", "Ours", "Constant λ", "Tuned gate", "Paper"]
    header += ["Its best pipeline", "Learning / η", "Paper / ours", "Ours / bound"]
    for title, budgets in {
        "Reference budgets": REFERENCE,
        f"Rich budgets drawn with seed {seed}": rich_budgets(seed),
        "Larger allowances": LARGE_Z,
        "Other budgets": OTHERS,
    }.items():
        print_table(title, header, (compare(*budget, timings) for budget in budgets))
    header = ["w", "λ", "ε", "k", "m", "n", "Cost", "(wm + n)·ε/(w + 1)", "k·√ε", "Cost / order"]
    print_table("Plans", header, plan_rows(timings))
    rows = (
        (name, len(seconds), f"{np.median(seconds):.2f}", f"{max(seconds):.2f}")
        for name, seconds in timings.items()
    )
    print_table("Seconds per call", ["Call", "Calls", "Median", "Longest"], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
