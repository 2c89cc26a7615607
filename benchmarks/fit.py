"""Time and memory of `Evidence.from_frames`, beside statsmodels' OLS with HC3 errors.

Run as ``python -m benchmarks.fit``. Times are the best of a few runs on one core, and memory is the
peak of what is allocated beyond the tables. The largest case needs about 6 GB.
"""

import time
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import statsmodels.api as sm
from threadpoolctl import threadpool_limits

from repairkit import Evidence, RepairPipeline

ROWS = 3_000_000
COVARIATES = [f"x{index}" for index in range(10)]


def make_table(rows, seed):
    rng = np.random.default_rng(seed)
    columns = {name: rng.standard_normal(rows) for name in COVARIATES}
    columns["dose"] = 0.5 * columns["x0"] + rng.standard_normal(rows)
    columns["y"] = 2 * columns["dose"] + columns["x1"] + rng.standard_normal(rows)
    return pd.DataFrame(columns, copy=False)


def with_groups(table, **levels):
    rng = np.random.default_rng(0)
    groups = {name: rng.integers(count, size=len(table)) for name, count in levels.items()}
    return table.assign(**{name: pd.Categorical(codes) for name, codes in groups.items()})


def ours(log, experiment, covariates=COVARIATES, **options):
    evidence = Evidence.from_frames(
        log, experiment, treatment="dose", outcome="y", covariates=covariates, **options
    )
    return RepairPipeline().fit(evidence).assess().evidence.observational_se


def theirs(log, experiment):
    fits = [
        sm.OLS(table["y"], sm.add_constant(table[["dose", *COVARIATES]])).fit(cov_type="HC3")
        for table in (log, experiment)
    ]
    return fits[0].bse["dose"]


def measure(call, repeats=3):
    """Return the result, the seconds and the peak megabytes of a call."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return result, min(times), peak / 1e6


def compare_with_statsmodels(experiment):
    print("| Log rows | Data (MB) | Ours (ms) | statsmodels (ms) | Ratio | Ours (MB) ", end="")
    print("| statsmodels (MB) | Relative gap in se |\n" + "|---:" * 8 + "|")
    for rows in (1000, ROWS // 10, ROWS, ROWS * 10):
        log = make_table(rows, seed=1)
        se, seconds, memory = measure(lambda log=log: ours(log, experiment))
        cells = [f"{rows:,}", f"{log.memory_usage().sum() / 1e6:,.1f}", f"{1e3 * seconds:,.1f}"]
        if rows <= ROWS:
            their_se, their_seconds, their_memory = measure(lambda log=log: theirs(log, experiment))
            cells += [f"{1e3 * their_seconds:,.1f}", f"{their_seconds / seconds:.1f}×"]
            cells += [f"{memory:,.1f}", f"{their_memory:,.1f}", f"{abs(se / their_se - 1):.0e}"]
        else:
            cells += ["not run", "", f"{memory:,.1f}", "", ""]
        print(f"| {' | '.join(cells)} |")


def harder_tables():
    """Yield a name, the two tables and the options of each case."""
    tables = make_table(ROWS, seed=1), make_table(5000, seed=2)
    yield "polars", [pl.DataFrame({name: t[name].to_numpy() for name in t}) for t in tables], {}
    yield "nullable dtypes", [table.astype("Float64") for table in tables], {}
    copied = [table.assign(copy=table["x0"]) for table in tables]
    yield "a duplicated covariate", copied, {"covariates": [*COVARIATES, "copy"]}
    for name, levels in {
        "a 1,000-level categorical": {"a": 1000},
        "categoricals of 1,000, 50 and 7 levels": {"a": 1000, "b": 50, "c": 7},
        "two 1,000-level categoricals": {"a": 1000, "b": 1000},
    }.items():
        grouped = [with_groups(table, **levels) for table in tables]
        yield name, grouped, {"covariates": [*COVARIATES, *levels]}
    for clusters in (30, 10_000, 1_000_000):
        grouped = [with_groups(table, site=clusters) for table in tables]
        yield f"{clusters:,} clusters", grouped, {"cluster": "site"}
    grouped = [with_groups(table, site=10_000, a=1000) for table in tables]
    options = {"cluster": "site", "covariates": [*COVARIATES, "a"]}
    yield "10,000 clusters and a 1,000-level categorical", grouped, options


def main():
    with threadpool_limits(1):
        print("Fit and report, with 10 covariates and an experiment of 200 rows:\n")
        compare_with_statsmodels(make_table(200, seed=2))
        print(f"\nWith a log of {ROWS:,} rows and an experiment of 5,000:\n")
        print("| Table | Seconds | Extra memory (MB) |\n|---|---:|---:|")
        for name, tables, options in harder_tables():
            _, seconds, memory = measure(lambda t=tables, o=options: ours(*t, **o), repeats=1)
            print(f"| {name} | {seconds:.2f} | {memory:,.0f} |")


if __name__ == "__main__":
    main()
