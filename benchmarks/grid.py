"""Time and memory of a grid of 1,920 cells × 5 pipelines, on one core and on two.

Each measurement has a fresh process. No two of the 9,600 rows share a computation.
"""

import multiprocessing
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from joblib.externals.loky import get_reusable_executor
from threadpoolctl import threadpool_limits

from repairkit import Bounds, Evaluator, RepairPipeline
from repairkit.assessors import CorrectedQ, PooledQ, Projected, Stein
from repairkit.learners import ClippedMean, DiagnosticAbstention, ProjectedFallback

PIPELINES = {
    "mean": RepairPipeline(ClippedMean(), CorrectedQ()),
    "stein": RepairPipeline(ClippedMean(), Stein()),
    "magnitude": RepairPipeline(DiagnosticAbstention(gate=False), PooledQ()),
    "gate": RepairPipeline(DiagnosticAbstention(), PooledQ()),
    "fallback": RepairPipeline(ProjectedFallback(), Projected()),
}
DERIVE = {"m": lambda k, power: k**power, "n": lambda m: m, "eta": lambda k: 16 / k}


def stress_grid(biases=10):
    """Return 192 cells for each value of h."""
    return {
        "c": [0.0, 0.9],
        "h": np.linspace(0, 0.9, biases),
        "tau": [1.0, 2.5],
        "zeta": [0.0, 0.01, 0.1, 0.5],
        "k": [16, 32, 64, 256, 1024, 4096],
        "power": [2, 3],
        "bounds": [Bounds.paper(0.5)],
    }


def evaluate(grid, **options):
    options = {"rtol": 1e-2, "random_state": 0, "progress": False} | options
    return Evaluator(PIPELINES, grid, derive=DERIVE, **options).run()


def time_twice(n_jobs):
    """Return the seconds of two runs, of which the first starts the workers, and the table."""
    seconds = []
    with threadpool_limits(1):
        for _ in range(2):
            start = time.perf_counter()
            frame = evaluate(stress_grid(), n_jobs=n_jobs).frame
            seconds.append(time.perf_counter() - start)
    # Idle workers would keep this process from ending.
    get_reusable_executor(reuse=True).shutdown()
    return *seconds, frame


def trace_memory(grid, rtol, max_draws):
    """Return the rows, the draws, and the megabytes kept in the results and needed beyond them."""
    evaluate(stress_grid(1) | {"k": [64]})
    tracemalloc.start()
    results = evaluate(grid, rtol=rtol, max_draws=max_draws)
    kept, peak = tracemalloc.get_traced_memory()
    return len(results.frame), results.frame["draws"].sum(), kept / 1e6, (peak - kept) / 1e6


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    *one, serial = in_fresh_process(time_twice, 1)
    *two, parallel = in_fresh_process(time_twice, 2)
    print("| 1,920 cells × 5 pipelines, rtol=1e-2 | One core (s) | Two cores (s) | Ratio |")
    print("|---|---|---|---|")
    for name, alone, shared in zip(("First run", "Second run"), one, two, strict=True):
        print(f"| {name} | {alone:.1f} | {shared:.1f} | {alone / shared:.2f} |")
    statuses = ", ".join(f"{n} {status}" for status, n in serial["status"].value_counts().items())
    print(f"\nRows: {statuses}. The two tables are identical: {serial.equals(parallel)}.\n")

    print("| Rows | rtol | Draws | Kept in the results (MB) | Peak beyond that (MB) |")
    print("|---|---|---|---|---|")
    small = stress_grid(1) | {"c": [0.0], "h": [0.5], "tau": [1.0], "zeta": [0.0], "k": [64]}
    # The cap keeps one hard cell from hiding how memory grows with the number of cells.
    cases = [(stress_grid(biases), 1e-2, 2**17) for biases in (1, 10)]
    cases += [(small, 1e-9, max_draws) for max_draws in (2**17, 2**23)]
    for grid, rtol, max_draws in cases:
        rows, draws, kept, beyond = in_fresh_process(trace_memory, grid, rtol, max_draws)
        print(f"| {rows:,} | {rtol:g} | {draws:,} | {kept:.1f} | {beyond:.1f} |")


if __name__ == "__main__":
    main()
