"""Time and memory for many effects: python -m benchmarks.many_effects"""

import time
import tracemalloc

import numpy as np

from repairkit import Evaluator, RepairPipeline, VectorEvidence, VectorScenario


def fit_and_report(d, rng, **options):
    theta = rng.normal(3, 2, d)
    evidence = VectorEvidence.from_summary(
        observational_coef=1 + 1.3 * theta + rng.standard_normal(d) / 2,
        experimental_coef=theta + rng.standard_normal(d),
        **options,
    )
    report = RepairPipeline().fit(evidence).assess()
    return str(report), report.effects


def seconds(work, repeats):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def time_fit(name, d, rng, **options):
    best = seconds(lambda: fit_and_report(d, rng, **options), 3)
    tracemalloc.start()
    fit_and_report(d, rng, **options)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    print(f"{name:<24}d={d:<8,}{1e3 * best:8.1f} ms{peak / 1e6:8.1f} MB")


def time_risk(observational_se, rng):
    grid = {
        "theta": [rng.normal(3, 2, 20)],
        "bias": [2 + 0.3 * rng.standard_normal(20)],
        "experimental_se": [np.sqrt(np.geomspace(0.4, 2.5, 20))],
        "observational_se": [observational_se],
    }
    study = Evaluator({"default": RepairPipeline()}, grid, scenario=VectorScenario, rtol=0.01)
    print(f"Risk to 1% at d=20, observational_se={observational_se}: {seconds(study.run, 2):.2f} s")


def main():
    rng = np.random.default_rng(0)
    print("Evidence, fit and printed report")
    for d in (50, 1_000, 10_000, 100_000):
        time_fit("independent", d, rng, experimental_se=1.0)
    time_fit("estimated errors", 10_000, rng, experimental_se=1.0, dof=10)
    time_fit("10 features", 10_000, rng, experimental_se=1.0, features=rng.random((10_000, 10)))
    for d in (50, 500):
        time_fit("correlated", d, rng, experimental_cov=(np.eye(d) + 1) / 2)
    for observational_se in (0.0, 0.1):
        time_risk(observational_se, rng)


if __name__ == "__main__":
    main()
