"""Time and memory of `Evidence.from_frames`, beside statsmodels and pyfixest.

Run as ``python -m benchmarks.fit [PART ...]``. The parts are default, designs and tables, and with
the extra ``peers`` pyfixest and matches. Times are CPU seconds on one core, and memory is the peak
beyond the tables. statsmodels fits the same model, on NumPy columns.
"""

import sys
import time
import tracemalloc
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import statsmodels.api as sm
from statsmodels.sandbox.regression.gmm import IV2SLS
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


def make_trial(rows, seed):
    """Return a table with a binary dose, and a column for each argument of a design."""
    rng, table = np.random.default_rng(seed), make_table(rows, seed + 1)
    table["chance"], table["weight"] = rng.uniform(0.2, 0.8, rows), rng.uniform(1, 3, rows)
    table["offered"] = rng.random(rows) < table.chance
    table["dose"] = table.offered & (rng.random(rows) < 0.7)
    table["y"] = (2 + table.x2) * table.dose + table.x1 + rng.standard_normal(rows)
    return with_groups(table, region=8, site=5000)


def with_groups(table, **levels):
    rng = np.random.default_rng(0)
    groups = {name: rng.integers(count, size=len(table)) for name, count in levels.items()}
    return table.assign(**{name: pd.Categorical(codes) for name, codes in groups.items()})


def ours(log, experiment, covariates=COVARIATES, treatment="dose", **options):
    evidence = Evidence.from_frames(
        log, experiment, treatment=treatment, outcome="y", covariates=covariates, **options
    )
    return RepairPipeline().fit(evidence).assess().evidence


def covariates_of(table, strata=None):
    x = table[COVARIATES].to_numpy()
    return x if strata is None else np.hstack([x, pd.get_dummies(table[strata], drop_first=True)])


def lin(table, population, dose="dose", outcome="y", weights=None, strata=None, cluster=None):
    """Return statsmodels' coefficient in Lin's regression, after working out its robust error."""
    centre = np.average(covariates_of(population, strata), axis=0, weights=population.get("mass"))
    x, t = covariates_of(table, strata) - centre, table[dose].to_numpy(float)[:, None]
    columns, y = np.hstack([t, np.ones_like(t), x, t * x]), table[outcome].to_numpy(float)
    model = sm.OLS(y, columns) if weights is None else sm.WLS(y, columns, np.asarray(weights))
    if cluster is None:
        fit = model.fit(cov_type="HC3")
    else:
        fit = model.fit(
            cov_type="cluster", cov_kwds={"groups": table[cluster].cat.codes.to_numpy()}
        )
    assert fit.cov_params()[0, 0] > 0
    return fit.params[0]


def two_stages(table):
    """Return statsmodels' two-stage least squares, whose error is not even robust."""
    x = covariates_of(table)
    x, t, z = x - x.mean(axis=0), *table[["dose", "offered"]].to_numpy(float).T[:, :, None]
    controls = np.hstack([np.ones_like(t), x, z * x])
    fit = IV2SLS(table.y.to_numpy(), np.hstack([t, controls]), np.hstack([z, controls])).fit()
    assert fit.cov_params()[0, 0] > 0
    return fit.params[0]


def timed(call):
    start = time.process_time()
    call()
    return time.process_time() - start


def peak_megabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def header(title, peer):
    print(
        f"\n{title}\n\n| Case | Data (MB) | Ours (ms) | {peer} (ms) | Ratio | Our extra MB ", end=""
    )
    print("| Gap in the estimate |\n|---" + "|---:" * 6 + "|")


def race(name, table, our_call, their_call):
    coef, their_coef = our_call(), their_call()
    # The two take turns, since a shared machine's speed drifts.
    rounds = min(max(ROWS // 2 // len(table), 1), 50)
    times = [[min(timed(at), timed(at)) for at in (our_call, their_call)] for _ in range(rounds)]
    seconds, their_seconds = np.min(times, axis=0)
    print(
        f"| {name} | {table.memory_usage().sum() / 1e6:,.1f} | {1e3 * seconds:,.1f} "
        f"| {1e3 * their_seconds:,.1f} | {their_seconds / seconds:.1f}× "
        f"| {peak_megabytes(our_call):,.1f} | {abs(coef - their_coef):.0e} |",
        flush=True,
    )


def default():
    header("Fit and report, with 10 covariates and an experiment of 200 rows:", "statsmodels")
    for rows, text in [*product((1000, ROWS // 10), (None, "region")), (ROWS, None)]:
        tables = make_table(rows, seed=1), make_table(200, seed=2)
        if text:
            tables = [with_groups(table, region=4) for table in tables]
            tables = [table.assign(region="Region " + table.region.astype(str)) for table in tables]
        names = [*COVARIATES, text] if text else COVARIATES
        for library, given in {"pandas": tables, "polars": [*map(pl.from_pandas, tables)]}.items():
            race(
                f"A log of {rows:,} rows, in {library}{', and 4 text levels' if text else ''}",
                tables[0],
                lambda t=given, names=names: ours(*t, names).observational_coef,
                lambda t=tables, text=text: [lin(at, t[1], strata=text) for at in t][0],  # noqa: RUF015
            )


def designs(rows=500_000):
    header(f"An experiment of {rows:,} rows, with 10 covariates:", "statsmodels")
    trial, others = make_trial(rows, seed=3), make_trial(10_000, seed=5)
    inverse = 1 / np.where(trial.offered, trial.chance, 1 - trial.chance)
    weighted, offer = trial.assign(mass=trial.weight), {"treatment": "offered"}
    cases = {
        "`strata`": ({"strata": "region"}, lambda: lin(trial, trial, strata="region")),
        "`propensity`": (
            {"propensity": "chance", **offer},
            lambda: lin(trial, trial, "offered", weights=inverse),
        ),
        "`weights`": ({"weights": "weight"}, lambda: lin(trial, weighted, weights=trial.weight)),
        "`assignment`": ({"assignment": "offered"}, lambda: two_stages(trial)),
        "`population`": ({"population": others}, lambda: lin(trial, others)),
        "All four that combine, in 5,000 clusters": (
            {"strata": "region", "propensity": "chance", "weights": "weight"}
            | {"assignment": "offered", "cluster": "site"},
            lambda: np.divide(
                *(
                    lin(trial, weighted, "offered", y, inverse * trial.weight, "region", "site")
                    for y in ("y", "dose")
                )
            ),
        ),
    }
    for name, (options, theirs) in cases.items():
        race(
            name,
            trial,
            lambda o=options: ours(None, trial, reference=0, **o).experimental_coef,
            theirs,
        )


def pyfixest():
    import pyfixest as pf

    header(f"A log of {ROWS:,} rows, 10 covariates, 1,000 levels and 10,000 clusters:", "pyfixest")
    print("pyfixest fits one common effect, with CR1 errors.", file=sys.stderr)
    log, experiment = (
        with_groups(make_table(rows, seed), site=10_000, a=1000)
        for rows, seed in ((ROWS, 1), (5000, 2))
    )
    formula, options = f"y ~ dose + {' + '.join(COVARIATES)} | a", {"cluster": "site"}
    lean = {"vcov": {"CRV1": "site"}, "copy_data": False, "store_data": False, "lean": True}
    pf.feols(formula, experiment, **lean)
    for name, tables in {
        "A dose": (log, experiment),
        "Two arms": [table.assign(dose=1 * (table.dose > 0)) for table in (log, experiment)],
    }.items():
        race(
            name,
            tables[0],
            lambda t=tables: ours(*t, [*COVARIATES, "a"], **options).observational_coef,
            lambda t=tables: pf.feols(formula, t[0], **lean).coef()["dose"],
        )


def matches():
    """Print the relative gaps from pyfixest, where it computes the same thing."""
    import pyfixest as pf

    trial = with_groups(make_trial(2000, seed=3), site=40).astype({"dose": int, "offered": int})
    trial = trial.assign(site=trial.site.cat.codes, centred=trial.x0 - trial.x0.mean())
    jackknife, plain = {"vcov": {"CRV3": "site"}}, pf.ssc(k_adj=False, G_adj=False)
    cases = {
        "`weights`": ({"weights": "weight"}, "y ~ dose", {"weights": "weight", "vcov": "HC3"}),
        "`cluster`": ({"cluster": "site"}, "y ~ dose", jackknife),
        "A given `population`, in clusters": (
            {"covariates": "x0", "population": trial, "cluster": "site"},
            "y ~ dose * centred",
            jackknife,
        ),
        "`assignment` and `weights`": (
            {"assignment": "offered", "weights": "weight"},
            "y ~ 1 | dose ~ offered",
            {"weights": "weight", "vcov": "hetero"},
        ),
    }
    print("\n| Case | Their error | Gap in the estimate | In the error |\n|---|---|---:|---:|")
    for name, (options, formula, their_options) in cases.items():
        found = ours(None, trial, **{"covariates": [], "reference": 0} | options)
        theirs = pf.feols(formula, trial, ssc=plain, **their_options)
        # The jackknife's factor (G − 1)/G is switched off there, with the other corrections.
        se = theirs.se()["dose"] * (39 / 40 if "cluster" in options else 1) ** 0.5
        ratios = found.experimental_coef / theirs.coef()["dose"], found.experimental_se / se
        gaps = " | ".join(f"{abs(ratio - 1):.0e}" for ratio in ratios)
        print(f"| {name} | {their_options['vcov']} | {gaps} |")


def harder_tables():
    """Yield a name, the two tables and the options of each case."""
    tables = make_table(ROWS, seed=1), make_table(5000, seed=2)
    yield "polars", [pl.DataFrame({name: t[name].to_numpy() for name in t}) for t in tables], {}
    yield "nullable dtypes", [table.astype("Float64") for table in tables], {}
    copied = [table.assign(copy=table["x0"]) for table in tables]
    yield "a duplicated covariate", copied, {"covariates": [*COVARIATES, "copy"]}
    for name, levels in {
        "a 30-level categorical": {"a": 30},
        "a 1,000-level categorical": {"a": 1000},
        "categoricals of 1,000, 50 and 7 levels": {"a": 1000, "b": 50, "c": 7},
        "two 1,000-level categoricals": {"a": 1000, "b": 1000},
    }.items():
        grouped = [with_groups(table, **levels) for table in tables]
        yield name, grouped, {"covariates": [*COVARIATES, *levels]}
    for clusters in (30, 10_000, 1_000_000):
        grouped = [with_groups(table, site=clusters) for table in tables]
        yield f"{clusters:,} clusters", grouped, {"cluster": "site"}
    nested = [with_groups(table, site=10_000) for table in tables]
    nested = [table.assign(a=pd.Categorical(table.site.cat.codes // 10)) for table in nested]
    options = {"cluster": "site", "covariates": [*COVARIATES, "a"]}
    yield "10,000 clusters within 1,000 levels", nested, options


def tables():
    print(f"\nWith a log of {ROWS:,} rows and an experiment of 5,000:\n")
    print("| Table | Seconds | Extra memory (MB) |\n|---|---:|---:|")
    for name, pair, options in harder_tables():

        def call(pair=pair, options=options):
            return ours(*pair, **options)

        print(f"| {name} | {timed(call):.2f} | {peak_megabytes(call):,.0f} |", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (default, designs, pyfixest, matches, tables)}
    with threadpool_limits(1):
        for name in sys.argv[1:] or ("default", "designs"):
            parts[name]()
