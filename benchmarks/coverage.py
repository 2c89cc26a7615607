"""How often the default 95% interval covers the realized gain.

Run as ``python -m benchmarks.coverage [DRAWS]``. The first two tables simulate rows for
`Evidence.from_frames`. The last scans the border between a weak and a strong variance channel.
"""

import itertools
import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from repairkit import Bounds, ContradictionWarning, Evidence, RepairPipeline, Scenario
from repairkit.inference.intervals import experiment_interval
from repairkit.policies import FixedDirect

THETA = 0.2
NOISES = {
    "normal": lambda rng, rows: rng.standard_normal(rows),
    "t(5)": lambda rng, rows: rng.standard_t(5, rows) / (5 / 3) ** 0.5,
    "exponential": lambda rng, rows: rng.standard_exponential(rows) - 1,
    "lognormal": lambda rng, rows: (rng.lognormal(size=rows) - np.e**0.5) / (np.e**2 - np.e) ** 0.5,
}


def trial(rng, effect, rows=100, treated=50, noise="normal", treated_sd=1.0):
    dose, age = np.arange(rows) < treated, rng.standard_normal(rows)
    errors = NOISES[noise](rng, rows) * np.where(dose, treated_sd, 1.0)
    return pd.DataFrame({"dose": dose, "age": age, "y": effect * dose + age + errors})


def binary_trial(rng, effect, rows=200):
    dose, age = np.arange(rows) % 2, rng.uniform(-1, 1, rows)
    events = rng.random(rows) < 0.3 + effect * dose + 0.1 * age
    return pd.DataFrame({"dose": dose, "age": age, "y": events})


def cluster_trial(rng, effect, treated=15, size_sd=0.0, noise="normal"):
    """Thirty clusters of about 20 rows, treated as wholes, which share a third of their noise."""
    sizes = np.ceil(20 * rng.lognormal(-(size_sd**2) / 2, size_sd, 30)).astype(int)
    site = np.repeat(np.arange(30), sizes)
    dose, age = site < treated, rng.standard_normal(len(site))
    errors = 0.5**0.5 * NOISES[noise](rng, 30)[site] + rng.standard_normal(len(site))
    return pd.DataFrame({"dose": dose, "age": age, "site": site, "y": effect * dose + age + errors})


DESIGNS = {
    "50 treated of 100, normal noise": trial,
    "50 of 100, t(5) noise": partial(trial, noise="t(5)"),
    "50 of 100, treated noise 3× as large": partial(trial, treated_sd=3),
    "100 of 200, binary outcome": binary_trial,
    "10 of 20, normal noise": partial(trial, rows=20, treated=10),
    "5 of 100, normal noise": partial(trial, treated=5),
    "5 of 100, treated noise 3× as large": partial(trial, treated=5, treated_sd=3),
    "5 of 100, exponential noise": partial(trial, treated=5, noise="exponential"),
    "20 of 400, lognormal noise": partial(trial, rows=400, treated=20, noise="lognormal"),
    "15 of 30 clusters, lognormal sizes": partial(cluster_trial, size_sd=1),
    "5 of 30 clusters, equal sizes": partial(cluster_trial, treated=5),
    "5 of 30 clusters, lognormal sizes": partial(cluster_trial, treated=5, size_sd=1),
    "5 of 30 clusters, exponential cluster effects": partial(
        cluster_trial, treated=5, noise="exponential"
    ),
}


def covers_gain(report, theta):
    gain = (theta - report.evidence.reference) ** 2 - (theta - report.coef) ** 2
    return report.gain_interval.covers(gain)


def relative_width(report):
    alone = experiment_interval(report.evidence, 1 - report.level)
    return (report.coef_interval.high - report.coef_interval.low) / (alone.high - alone.low)


def design_coverage(simulate, draws, seed=0):
    """Return the coverage over the data sets that get an interval."""
    rng, covered = np.random.default_rng(seed), []
    for _ in range(draws):
        log, experiment = simulate(rng, THETA + 0.3), simulate(rng, THETA)
        evidence = Evidence.from_frames(
            log,
            experiment,
            treatment="dose",
            outcome="y",
            covariates=["age"],
            cluster="site" if "site" in log else None,
        )
        if not evidence.no_verdict_reason:
            covered.append(covers_gain(RepairPipeline().fit(evidence).assess(), THETA))
    return np.mean(covered)


def confounded_tables(rng, bias, noise, log_rows=5000, rows=200, cheap_rows=5000):
    """Tables that keep the variance identity: a hidden cause sets the dose in the log alone."""
    tables = []
    for size, dose in ((log_rows, None), (rows, rng.standard_normal(rows)), (cheap_rows, 0.0)):
        hidden = rng.standard_normal(size)
        given = hidden if dose is None else dose
        y = THETA * given - bias * hidden + NOISES[noise](rng, size)
        tables.append(pd.DataFrame({"dose": given, "y": y}))
    return tables


def channel_figures(bias, noise, draws, seed=0):
    """Return the coverage, how often the channel is used and rejected, and the relative width."""
    rng, figures, bounds = np.random.default_rng(seed), [], Bounds(contamination=0)
    for _ in range(draws):
        log, experiment, cheap = confounded_tables(rng, bias, noise)
        evidence = Evidence.from_frames(
            log, experiment, treatment="dose", outcome="y", cheap=cheap, bounds=bounds
        )
        with warnings.catch_warnings(action="ignore", category=ContradictionWarning):
            report = RepairPipeline().fit(evidence).assess()
        used, rejected = report.uses_variance_channel, report.identity.rejected
        figures.append((covers_gain(report, THETA), used, rejected, relative_width(report)))
    return np.mean(figures, axis=0)


def border_scenarios():
    shares = [(1, 0), (10, 0), (1000, 0), (4, 4), (30, 30), (300, 300), (1, 10**4), (10**4, 10**4)]
    contaminations = [(0, 0), (0.1, 0), (0.1, 0.1)]
    for k, (m, n), (declared, zeta) in itertools.product(
        [4, 16, 256, 4096], shares, contaminations
    ):
        for standard_errors in (0, 0.6, 1.2, 1.5, 2, 3, 5, 8, 16):
            h, bounds = standard_errors * (2 / k) ** 0.5, Bounds(contamination=declared)
            yield Scenario(h=h, zeta=zeta, m=m * k, n=n * k, k=k, bounds=bounds)


def scan_border(level, draws):
    figures = []
    for seed, scenario in enumerate(border_scenarios()):
        evidence = FixedDirect().fit(scenario).sample(draws, seed)
        report = RepairPipeline().fit(evidence).assess(level)
        covered = report.coef_interval.covers(scenario.theta)
        figures.append((covered.mean(), relative_width(report).mean()))
    return np.transpose(figures)


def main(draws=10_000):
    with threadpool_limits(1):
        print(f"| Experiment | Coverage in {draws:,} draws |\n|---|---:|")
        for name, simulate in DESIGNS.items():
            print(f"| {name} | {design_coverage(simulate, draws):.1%} |")

        print("\n| Noise | Bias | Coverage | Channel used | Identity rejected | Relative width |")
        print("|---" + "|---:" * 5 + "|")
        for noise, bias in itertools.product(["normal", "t(5)", "lognormal"], [0, 0.3, 0.6]):
            *shares, width = channel_figures(bias, noise, draws // 2)
            cells = " | ".join(f"{share:.1%}" for share in shares)
            print(f"| {noise} | {bias} | {cells} | {width:.2f} |")

        print("\n| Level | States | Least coverage | Median coverage | Relative width |")
        print("|---:" * 5 + "|")
        for level in (0.8, 0.95, 0.99):
            coverage, width = scan_border(level, 4 * draws)
            cells = f"{len(coverage)} | {coverage.min():.1%} | {np.median(coverage):.1%}"
            print(f"| {level:.0%} | {cells} | {width.min():.2f} to {width.max():.2f} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
