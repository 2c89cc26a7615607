"""Guarantees: how long they take, and how near the best possible they come.

python -m benchmarks.minimax               seconds for each call
python -m benchmarks.minimax gaps          minimax_pipeline against the bound, on fixed budgets
python -m benchmarks.minimax fresh [seed]  the same, on poor budgets drawn at random
python -m benchmarks.minimax rivals        the calibrated rule and the paper's, against the bound
"""

import secrets
import sys
import time
from itertools import product

import numpy as np

from repairkit import Bounds, RepairPipeline
from repairkit.assessors import CorrectedQ, PooledQ, Posterior, Projected, RateSelected, Stein
from repairkit.learners import ClippedMean, DiagnosticAbstention, ProjectedFallback
from repairkit.minimax import Calibrated, lower_bound, minimax_pipeline, worst_case
from repairkit.planning import plan_budget
from repairkit.policies import AdaptiveCapped, StopWhenSignClear

# k, m, n, z = kη and the contamination.
REFERENCE = [
    (16, 128, 128, 8, 0),
    (64, 4096, 4096, 8, 0),
    (256, 256, 256, 8, 0),
    (64, 64**3, 64**3, 8, 0),
    (64, 64**3, 64**3, 16, 0.25),
    (1024, 1024**3, 1024**3, 32, 0),
]
RICH = [(64, 32), (256, 4), (67, 11.6), (130, 14.8), (686, 16.8), (1140, 15.8), (1443, 8.9)]
RICH += [(2126, 9.4), (2182, 31.1), (2804, 11.2), *((1024, z) for z in (8, 64, 128, 256, 512))]
FIXED = REFERENCE + [(k, k**3, k**3, z, 0) for k, z in RICH]
BUDGET = ["k", "m", "n", "kη", "Δ"]


def poor_budgets(seed, count=8):
    """Draw 8 ≤ k ≤ 256, k ≤ m, n ≤ k² and 4 ≤ kη ≤ min(k, 32); half are contaminated."""
    rng = np.random.default_rng(seed)
    for index, exponent in enumerate(np.sort(rng.uniform(3, 8, count)).tolist()):
        k = round(2**exponent)
        m, n = (round(k**power) for power in rng.uniform(1, 2, 2).tolist())
        z = round(2 ** rng.uniform(2, min(exponent, 5)), 1)
        yield k, m, n, z, round(rng.uniform(0.02, 0.5), 2) if index % 2 else 0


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


def timed(function, *args, **kwargs):
    start = time.process_time()
    return function(*args, **kwargs), time.process_time() - start


def labels(k, m, n, z, contamination):
    return k, *("k³" if count == k**3 else count for count in (m, n)), z, contamination


def gap_row(k, m, n, z, contamination):
    eta, budget = z / k, (m, n, k, Bounds.paper(contamination))
    pipeline, seconds = timed(minimax_pipeline, eta, *budget)
    solution = pipeline.learner.solution
    # With the same seed this is lower_bound's own figure, unless a side was found loose.
    bound = solution.lower_bound.assessment_mse
    worst = worst_case(pipeline, *budget, random_state=1)
    return (
        *labels(k, m, n, z, contamination),
        significant(k * k * bound),
        f"{worst.assessment_mse / bound:.2f}",
        f"{worst.learning_mse / eta:.3f}",
        solution.loose_side or "",
        f"{seconds:.0f}",
    )


def rival_row(k, m, n, z, contamination):
    eta, budget = z / k, (m, n, k, Bounds.paper(contamination))
    bound = lower_bound(eta, *budget).assessment_mse
    ours = worst_case(RepairPipeline(Calibrated(eta=eta), Posterior()), *budget, random_state=1)
    rivals = {name: worst_case(rival, *budget) for name, rival in paper_pipelines(eta, k).items()}
    feasible = {name: at.assessment_mse for name, at in rivals.items() if at.is_feasible(eta)}
    best = min(feasible, key=feasible.get)
    ratios = (significant(risk / bound) for risk in (ours.assessment_mse, feasible[best]))
    return *labels(k, m, n, z, contamination), *ratios, best


def significant(value):
    return np.format_float_positional(value, 3, fractional=False, trim="-")


def print_table(title, header, rows):
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def timing_rows():
    budget, gate = (4096, 4096, 64), DiagnosticAbstention(0.125)
    stopping = AdaptiveCapped(StopWhenSignClear())
    calibrated = RepairPipeline(Calibrated(eta=0.125), Posterior())
    calls = {
        "worst_case, a smooth rule": lambda: worst_case(RepairPipeline(), *budget),
        "worst_case, a gate": lambda: worst_case(RepairPipeline(gate, PooledQ()), *budget),
        "worst_case, a gate with early stopping": lambda: worst_case(
            RepairPipeline(gate, PooledQ(), stopping), *budget
        ),
        "Calibrated": lambda: Calibrated(eta=0.125).prepare(*budget, Bounds.paper()),
        "lower_bound": lambda: lower_bound(0.125, *budget),
        "minimax_pipeline": lambda: minimax_pipeline(0.125, *budget),
        "plan_budget": lambda: plan_budget(mse=1e-4, diagnostic_price=100),
        "plan_budget, calibrated": lambda: plan_budget(
            mse=1e-4, diagnostic_price=100, pipeline=calibrated
        ),
    }
    return ((name, f"{timed(call)[1]:.1f}") for name, call in calls.items())


def main(study="seconds", seed=None):
    gaps = [*BUDGET, "k² × bound", "Rule / bound", "Learning / η", "Loose side", "Seconds"]
    if study == "gaps":
        print_table("Fixed budgets", gaps, (gap_row(*budget) for budget in FIXED))
    elif study == "fresh":
        seed = secrets.randbelow(10**6) if seed is None else int(seed)
        print_table(f"Seed {seed}", gaps, (gap_row(*budget) for budget in poor_budgets(seed)))
    elif study == "rivals":
        header = [*BUDGET, "Calibrated / bound", "Paper / bound", "Its best pipeline"]
        print_table("Rivals", header, (rival_row(*budget) for budget in REFERENCE))
    else:
        print_table("At k = 64 and m = n = 4096", ["Call", "Seconds"], timing_rows())


if __name__ == "__main__":
    main(*sys.argv[1:])
