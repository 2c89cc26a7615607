"""How often a figure ± 2 se covers the truth, over random cells and seeds.

python -m benchmarks.error_bars
"""

import itertools

import numpy as np
import pandas as pd

from benchmarks.abstention_oracle import log_wrong_sign_mse
from benchmarks.rare_branches import STATE, random_rule
from benchmarks.risk_cells import random_cells
from repairkit.risk import FIGURES, Trial, estimate_risk

CELLS, SEEDS, SEED = 200, 10, 2027


def scores(trial, rtol, truth):
    """Return each figure's error in standard errors, for several seeds."""
    for seed in range(SEEDS):
        found = estimate_risk(trial, rtol=rtol, random_state=[seed, trial.scenario.k]).figures
        yield {
            name: (found[name] - truth[name]) / np.hypot(found[f"{name}_se"], truth[f"{name}_se"])
            for name in FIGURES
            if truth[f"{name}_se"] > 0
        }


def against_tighter_runs():
    rows = {1e-2: [], 1e-3: []}
    for _, pipeline, scenario in random_cells(CELLS, SEED):
        trial = Trial(pipeline, scenario)
        truth = estimate_risk(trial, rtol=3e-5, max_draws=2**22, random_state=SEED).figures
        for rtol, found in rows.items():
            found += scores(trial, rtol, truth)
    print("| rtol | " + " | ".join(f"`{name}`" for name in FIGURES) + " |")
    print("|---" * (len(FIGURES) + 1) + "|")
    for rtol, found in rows.items():
        sizes = pd.DataFrame(found).abs()
        shares = [f"{(sizes[name].dropna() <= 2).mean():.1%}" for name in FIGURES]
        print(f"| {rtol:g} | " + " | ".join(shares) + " |")


def against_quadrature():
    found = []
    for name, pipeline, s in random_cells(20 * CELLS, SEED):
        eta = getattr(pipeline.learner, "eta", 1)
        if name != "DiagnosticAbstention" or not min(s.m, s.n + s.k) > 300 or eta > 0.9:
            continue
        if max(s.m, s.n) > 1e15:  # the quadrature's own limit
            continue
        unclipped = s.replace(bounds=s.bounds.replace(c_max=None))
        figures = estimate_risk(Trial(pipeline, unclipped), random_state=len(found)).figures
        truth = log_wrong_sign_mse(s.h, s.tau, s.zeta, s.m, s.n, s.k, eta)
        se = np.hypot(figures["log_wrong_sign_mse_se"], 2e-3)
        found.append((truth, abs(figures["log_wrong_sign_mse"] - truth), se))
    truth, error, se = np.transpose(found)
    print(
        f"\nLog wrong-sign MSE of DiagnosticAbstention against quadrature, in {len(found)} cells "
        f"down to {truth.min():.3g}: ±2 se covers {np.mean(error <= 2 * se):.1%}; "
        f"{np.sum(~(error <= 5 * se))} cells are over 5 se off, and the largest error is "
        f"{np.max(error / -truth):.2%} of the logarithm."
    )


def against_closed_forms(rules=300):
    print("\n| rtol | Branches | Conditions | `ok` | ±2 se covers | Over 5 se off | By at most |")
    print("|---" * 7 + "|")
    kinds = (1, 1), (1, 2), (2, 2), (1, 3), (1, 4)
    for rtol, kind in itertools.product((1e-2, 1e-3), kinds):
        rng, found = np.random.default_rng([SEED, *kind]), []
        for seed in range(rules):
            pipeline, truth = random_rule(rng, *kind)
            trial = Trial(pipeline, STATE)
            risk = estimate_risk(trial, rtol=rtol, max_draws=2**20, random_state=seed)
            error = abs(risk.figures["learning_mse"] - truth)
            if risk.status == "ok":
                found.append((error / risk.figures["learning_mse_se"], error / truth))
        score, share = np.transpose(found)
        print(
            f"| {rtol:g} | {kind[0]} | {kind[1]} | {len(found)} | {np.mean(score <= 2):.1%} | "
            f"{np.sum(score > 5)} | {share.max(where=score > 5, initial=0):.1%} |"
        )


def main():
    against_tighter_runs()
    against_quadrature()
    against_closed_forms()


if __name__ == "__main__":
    main()
