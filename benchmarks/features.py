"""Every public feature that has no benchmark of its own, on a small and a large input.

python -m benchmarks.features
"""

import io
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

from repairkit import Evaluator, Evidence, RepairPipeline, Results, Scenario, assess_repair
from repairkit import assessors as A
from repairkit import learners as L
from repairkit import policies as P
from repairkit.checks import check_assessor, check_learner, check_policy
from repairkit.planning import experiment_size
from repairkit.plotting import RiskDisplay

SCENARIO = Scenario(h=0.4, m=10**6, n=10**6, k=256)
PIPELINES = {
    "the default": RepairPipeline(),
    "abstention, Q": RepairPipeline(L.DiagnosticAbstention(0.1), A.PooledQ()),
    "fallback, projected": RepairPipeline(L.ProjectedFallback(0.1), A.Projected()),
    "adaptive threshold, Stein": RepairPipeline(L.AdaptiveThreshold(), A.Stein()),
    "soft abstention, posterior": RepairPipeline(L.SoftAbstention(), A.Posterior()),
    "joint strength": RepairPipeline(assessor=A.JointStrength()),
}
POLICIES = {
    "`FixedDirect`": (P.FixedDirect(), SCENARIO, 10**6),
    "`AdaptiveCapped`": (P.AdaptiveCapped(P.StopWhenSignClear()), SCENARIO, 10**5),
    "`Reservoir`": (P.Reservoir(P.StopWhenSignClear()), SCENARIO, 10**5),
    "`RawRows` of 2,256 rows": (P.RawRows(stats.t(5)), SCENARIO.replace(m=1000, n=1000), 10**4),
}


def show(feature, sizes, make):
    """Print the best of three times of ``make(size)()`` for each size."""
    cells = []
    for size in sizes:
        seconds = min(timeit.repeat(make(size), number=1, repeat=3))
        took = f"{seconds:.2f} s" if seconds >= 0.1 else f"{1e3 * seconds:.2g} ms"
        cells.append(f"{size:,}: {took}" if len(sizes) > 1 else took)
    print(f"| {feature} | {cells[0]} | {''.join(cells[1:])} |", flush=True)


def draws(size):
    return P.FixedDirect().fit(SCENARIO).sample(size if size > 1 else None, 0)


def fitting(pipeline, size):
    evidence = draws(size)
    # A copy each time, since evidence remembers its posterior.
    return lambda: pipeline.fit(evidence.replace(check_input=False)).assess()


def channels(rows):
    x, y = np.random.default_rng(0).normal(size=(2, rows))
    return partial(Evidence.from_arrays, (x, y), y, (x, y))


def results_of(rows):
    pipelines = {name: RepairPipeline(assessor=A.PlugIn()) for name in "ab"}
    grid = {"h": np.linspace(0, 1, rows // 2), "m": [999], "n": [999], "k": [9], "eta": [1]}
    return Evaluator(pipelines, grid, rtol=0.05, random_state=0, progress=False).run()


def round_trip(results, path):
    results.save(path)
    return Results.load(path).frame


def draw(results):
    RiskDisplay.from_results(results, x="h").figure_.savefig(io.BytesIO())
    plt.close("all")


def importing(module):
    return lambda _: partial(subprocess.run, [sys.executable, "-c", f"import {module}"], check=True)


def main():
    plt.switch_backend("agg")
    print("| Feature | Small | Large |\n|---|---|---|")
    show("`import repairkit`, with Python's start", [1], importing("repairkit"))
    show("`import sklearn.base`, for scale", [1], importing("sklearn.base"))
    show("`from_arrays`, rows per channel", [100, 10**7], channels)
    for name, pipeline in PIPELINES.items():
        show(f"Fit and assess, draws: {name}", [1, 10**6], partial(fitting, pipeline))
    show(
        "`assess_repair`, draws", [1, 10**6], lambda size: partial(assess_repair, draws(size), 0.3)
    )
    reports = {size: RepairPipeline().fit(draws(size)).assess() for size in (1, 10**5)}
    show("`Report.to_frame`, draws", reports, lambda size: reports[size].to_frame)
    for name, (policy, scenario, most) in POLICIES.items():
        sample = policy.fit(scenario).sample
        show(f"{name}, draws", [1, most], lambda size, sample=sample: partial(sample, size, 0))
    results = {rows: results_of(rows) for rows in (10, 10**4)}
    show("`Results.compare`, rows", results, lambda rows: partial(results[rows].compare, "a"))
    show("`Results.best`, rows", results, lambda rows: results[rows].best)
    show("`Results.replay`, draws", [10, 10**6], lambda n: partial(results[10].replay, 0, draws=n))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "results.json"
        show("Save and load, rows", results, lambda rows: partial(round_trip, results[rows], path))
    show("`RiskDisplay` to PNG, rows", results, lambda rows: partial(draw, results[rows]))
    show("`experiment_size`", [1], lambda _: partial(experiment_size, bias=0.01, outcome_sd=20))
    for check, kind in (
        (check_learner, L.ClippedMean),
        (check_assessor, A.Stein),
        (check_policy, P.FixedDirect),
    ):
        show(f"`{check.__name__}`", [1], lambda _, check=check, kind=kind: partial(check, kind))


if __name__ == "__main__":
    main()
