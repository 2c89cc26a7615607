"""Time and memory of a grid of 1,920 cells × 5 pipelines.

    python -m benchmarks.grid [--against CHECKOUT] [--workers] [--memory]

--against times another checkout of repairkit on the same grid, in the same run. Each measurement
has a fresh process, and includes reading the frame. No two of the 9,600 rows share a computation.
"""

import argparse
import time
import tracemalloc

import numpy as np
from joblib.externals.loky import get_reusable_executor
from threadpoolctl import threadpool_limits

from benchmarks.checkouts import HERE, in_turns, process_on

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
    }


def evaluate(grid, **options):
    # The process has by now chosen the checkout to import.
    from repairkit import Bounds, Evaluator, RepairPipeline
    from repairkit.assessors import CorrectedQ, PooledQ, Projected, Stein
    from repairkit.learners import ClippedMean, DiagnosticAbstention, ProjectedFallback

    pipelines = {
        "mean": RepairPipeline(ClippedMean(), CorrectedQ()),
        "stein": RepairPipeline(ClippedMean(), Stein()),
        "magnitude": RepairPipeline(DiagnosticAbstention(gate=False), PooledQ()),
        "gate": RepairPipeline(DiagnosticAbstention(), PooledQ()),
        "fallback": RepairPipeline(ProjectedFallback(), Projected()),
    }
    options = {"rtol": 1e-2, "random_state": 0, "progress": False} | options
    grid = grid | {"bounds": [Bounds.paper(0.5)]}
    return Evaluator(pipelines, grid, derive=DERIVE, **options).run()


def time_grid(n_jobs, clock):
    """Return the seconds and the table, once a small run has imported and started everything."""
    with threadpool_limits(1):
        evaluate(stress_grid(1) | {"k": [64]}, n_jobs=n_jobs)
        start = clock()
        frame = evaluate(stress_grid(), n_jobs=n_jobs).frame
        seconds = clock() - start
    # Idle workers would keep this process from ending.
    get_reusable_executor(reuse=True).shutdown()
    return seconds, frame


def trace_memory(grid, rtol, max_draws):
    """Return the rows, the draws, and the megabytes kept in the results and needed beyond them."""
    evaluate(stress_grid(1) | {"k": [64]})
    tracemalloc.start()
    results = evaluate(grid, rtol=rtol, max_draws=max_draws)
    kept, peak = tracemalloc.get_traced_memory()
    return len(results.frame), results.frame["draws"].sum(), kept / 1e6, (peak - kept) / 1e6


def in_fresh_process(function, *arguments, checkout=HERE):
    with process_on(checkout) as process:
        return process.submit(function, *arguments).result()


def time_budget(budget):
    start = time.process_time()
    _ = evaluate(stress_grid() | budget).frame
    return time.process_time() - start


def statuses(frame):
    return ", ".join(f"{count} {name}" for name, count in frame["status"].value_counts().items())


def show_times(against):
    ours, frame = in_fresh_process(time_grid, 1, time.process_time)
    print(f"1,920 cells × 5 pipelines, rtol=1e-2: {ours:.1f} CPU-seconds ({statuses(frame)}).")
    if against:
        grid = stress_grid()
        budgets = [{"k": [k], "power": [power]} for k in grid["k"] for power in grid["power"]]
        ours, theirs = in_turns(time_budget, budgets, against).sum(axis=1)
        print(f"In turns with the other checkout: {ours:.1f} and {theirs:.1f}.")
        _, other = in_fresh_process(time_grid, 1, time.process_time, checkout=against)
        for name in "learning_mse", "assessment_mse":
            error = np.hypot(frame[f"{name}_se"], other[f"{name}_se"])
            apart = abs(frame[name] - other[name]) > 4 * error
            print(f"Rows whose {name} differs by over 4 standard errors: {apart.sum()}.")


def show_workers():
    one, serial = in_fresh_process(time_grid, 1, time.perf_counter)
    two, parallel = in_fresh_process(time_grid, 2, time.perf_counter)
    print(f"One core: {one:.1f} s. Two cores: {two:.1f} s. Ratio {one / two:.2f}.")
    print(f"The two tables are identical: {serial.equals(parallel)}.")


def show_memory():
    print("| Rows | rtol | Draws | Kept in the results (MB) | Peak beyond that (MB) |")
    print("|---|---|---|---|---|")
    small = stress_grid(1) | {"c": [0.0], "h": [0.5], "tau": [1.0], "zeta": [0.0], "k": [64]}
    # The cap keeps one hard cell from hiding how memory grows with the number of cells.
    cases = [(stress_grid(biases), 1e-2, 2**17) for biases in (1, 10)]
    cases += [(small, 1e-9, max_draws) for max_draws in (2**17, 2**23)]
    for grid, rtol, max_draws in cases:
        rows, draws, kept, beyond = in_fresh_process(trace_memory, grid, rtol, max_draws)
        print(f"| {rows:,} | {rtol:g} | {draws:,} | {kept:.1f} | {beyond:.1f} |")


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", metavar="CHECKOUT")
    parser.add_argument("--workers", action="store_true", help="time two cores against one")
    parser.add_argument("--memory", action="store_true", help="trace memory")
    options = parser.parse_args(arguments)
    if options.workers:
        show_workers()
    if options.memory:
        show_memory()
    if options.against or not (options.workers or options.memory):
        show_times(options.against)


if __name__ == "__main__":
    main(None)
