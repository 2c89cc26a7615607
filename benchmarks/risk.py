"""`Evaluator.run().frame` against tuned Monte Carlo, in CPU time on one core, at rtol=1e-3.

    python -m benchmarks.risk [--cells 150] [--seed N] [--each] [--against CHECKOUT]

Without --seed the cells are drawn afresh, and the seed is printed. --against also times another
checkout of repairkit on the same cells.
"""

import argparse
import math
import secrets
import statistics
import time
from dataclasses import asdict

import numpy as np
import pandas as pd
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

from benchmarks.checkouts import in_turns
from benchmarks.risk_cells import random_cells
from repairkit import Evaluator, Evidence
from repairkit.risk import FIGURES, Trial

RTOL = 1e-3
CHUNK = 2**13
MOST_DRAWS = 2**27
#: Past this, the baseline's time is projected from its time for a draw and the variance so far.
TIMED_DRAWS = 2**22
PAPERS_LEARNERS = ["ClippedMean", "DiagnosticAbstention"]
#: The Evaluator's time is the median over this many seeds, since one run is too short to time.
REPEATS = 9
#: Below this the baseline takes a few milliseconds: its losses are nearly constant.
EASY_DRAWS = 10**5


def monte_carlo(pipeline, scenario, seed):
    """Return the five figures, their errors, the draws made and the draws that rtol needs.

    It draws the four sufficient statistics with NumPy's fastest generator into one cache-sized
    buffer, checks nothing, and stops at the first chunk that is precise enough.
    """
    s, rng = scenario, np.random.Generator(np.random.SFC64(seed))
    trial = Trial(pipeline, s)
    shapes = (s.m - 1) / 2, (s.n + s.k - 1) / 2
    scales = [(s.tau / s.m) ** 0.5, (s.variance / s.k) ** 0.5]
    scales = np.array([*scales, s.tau / shapes[0], s.variance / shapes[1]])[:, None]
    means, budget = np.array([[s.c], [s.theta]]), (float(s.m), float(s.n), float(s.k))
    fixed = dict(zip("mnk", budget, strict=True), budget=budget, bounds=s.bounds, check_input=False)
    buffer, sums, squares, draws = np.empty((4, CHUNK)), np.zeros(5), np.zeros(5), 0
    while True:
        rng.standard_normal(out=buffer[:2])
        rng.standard_gamma(shapes[0], out=buffer[2])
        rng.standard_gamma(shapes[1], out=buffer[3])
        buffer *= scales
        buffer[:2] += means
        evidence = Evidence(
            observational_coef=buffer[0],
            experimental_coef=buffer[1],
            observational_variance=buffer[2],
            experimental_variance=buffer[3],
            **fixed,
        )
        losses = trial.losses(evidence, check=False)
        sums += losses.sum(axis=1)
        squares += np.vecdot(losses, losses)
        draws += CHUNK
        needed = max(
            (draws * square / total**2 - 1) / RTOL**2 if total else 0
            for total, square in zip(sums[:2].tolist(), squares[:2].tolist(), strict=True)
        )
        if needed <= draws or draws >= TIMED_DRAWS:
            figures = sums / draws
            errors = np.sqrt(np.maximum(squares / draws - figures**2, 0) / draws)
            return figures, errors, draws, max(needed, draws)


def timed(function, *args):
    start = time.process_time()
    result = function(*args)
    return time.process_time() - start, result


def time_evaluator(name, pipeline, scenario, seed):
    """Return the median seconds of a run and its frame, and the first run's row."""
    fields = asdict(scenario) | {"bounds": scenario.bounds}
    grid = {key: [value] for key, value in fields.items() if value is not None}

    def run(seed):
        options = {"rtol": RTOL, "random_state": seed, "progress": False}
        return Evaluator({name: pipeline}, grid, **options).run().frame

    runs = [timed(run, seed + repeat) for repeat in range(REPEATS)]
    return statistics.median(seconds for seconds, _ in runs), runs[0][1].iloc[0]


def time_cell(case):
    """Return the seconds of a cell, given its position and the seed of all the cells."""
    index, seed = case
    *_, cell = random_cells(index + 1, seed)
    return time_evaluator(*cell, seed)[0]


def measure(name, pipeline, scenario, seed):
    """Time both methods on one cell, and check that they agree."""
    ours, row = time_evaluator(name, pipeline, scenario, seed)
    seconds, (figures, errors, made, draws) = timed(monte_carlo, pipeline, scenario, seed)
    cell = {"learner": name, "k": scenario.k, "ours_ms": 1e3 * ours, "status": row["status"]}
    if draws > MOST_DRAWS:
        return cell | {"baseline": "too slow"}
    seconds *= draws / made
    gaps = [
        abs(figures[index] - row[figure]) - 6 * math.hypot(errors[index], row[f"{figure}_se"])
        > 3 * RTOL * row[figure]
        for index, figure in enumerate(FIGURES[:2])
    ]
    baseline = "wrong" if any(gaps) else "easy" if draws < EASY_DRAWS else "finished"
    timing = {"baseline_ms": 1e3 * seconds, "ns_per_draw": 1e9 * seconds / draws}
    return cell | timing | {"baseline": baseline, "ratio": seconds / ours}


def summary(label, cells):
    ratios = cells["ratio"]
    return (
        f"| {label} | {len(cells)} | {gmean(cells['baseline_ms']):.0f} ms | "
        f"{gmean(cells['ours_ms']):.2f} ms | {gmean(ratios):.0f}× | {ratios.min():.2g}× | "
        f"{(ratios < 20).sum()} |"
    )


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=150)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--each", action="store_true", help="print every cell")
    parser.add_argument("--against", metavar="CHECKOUT")
    options = parser.parse_args(arguments)
    with threadpool_limits(1):
        cells = pd.DataFrame(
            measure(*cell, options.seed) for cell in random_cells(options.cells, options.seed)
        )
    if options.each:
        print(cells.round(2).to_string(), end="\n\n")
    compared = cells[cells["baseline"].isin(["finished", "easy"])]
    print("| Cells | Count | Monte Carlo | Evaluator | Geometric mean | Least | Under 20× |")
    print("|---|---|---|---|---|---|---|")
    print(summary("All that Monte Carlo finishes", compared))
    print(summary("Those that take it 10⁵ draws or more", cells[cells["baseline"] == "finished"]))
    papers = compared[compared["learner"].isin(PAPERS_LEARNERS)]
    print(summary("The paper's two learners", papers))
    print(summary("Those, at 10⁵ draws or more", papers[papers["baseline"] == "finished"]))
    for name, group in compared.groupby("learner", sort=False):
        print(summary(name, group))
    counts = cells["baseline"].value_counts()
    print(
        f"\nSeed {options.seed}. Monte Carlo took {compared['ns_per_draw'].median():.0f} ns a draw "
        f"(median). Left out: {counts.get('too slow', 0)} cells where it needs over 2²⁷ draws, and "
        f"{counts.get('wrong', 0)} where it stops early on a wrong MSE. The Evaluator missed rtol "
        f"in {(cells['status'] != 'ok').sum()} cells."
    )
    if options.against:
        cases = [(index, options.seed) for index in range(options.cells)]
        ours, theirs = in_turns(time_cell, cases, options.against)
        by_learner = pd.Series(theirs / ours).groupby(cells["learner"], sort=False).agg(gmean)
        print(
            "Against the other checkout:", ", ".join(f"{a} {b:.2f}×" for a, b in by_learner.items())
        )


if __name__ == "__main__":
    main(None)
