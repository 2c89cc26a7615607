"""Time and memory of `ModelRepair.fit` with its report, beside EconML's `DRLearner`.

Run as ``python -m benchmarks.uplift``, with the extra ``peers``. Times are CPU seconds on one
core. DRLearner is given the chance of treatment, so it fits boosted trees only for the outcome and
the effect, on its default two folds. The largest case needs about 3 GB.
"""

import time
import tracemalloc

import numpy as np
from econml.dr import DRLearner
from lightgbm import LGBMRegressor
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

from benchmarks.uplift_worlds import NOISE, effect, level
from repairkit import ModelRepair

TREES = {
    "scikit-learn": HistGradientBoostingRegressor(random_state=0),
    "LightGBM": LGBMRegressor(n_jobs=1, verbose=-1),
}


def make_experiment(rows, columns):
    rng = np.random.default_rng(0)
    X, t = rng.standard_normal((rows, columns)), rng.integers(2, size=rows)
    return X, level(X.T) + (t - 0.5) * effect(X.T) + NOISE * rng.standard_normal(rows), t


def ours(X, y, t):
    repair = ModelRepair(lambda X: effect(X.T) + 0.5 + 0.8 * X[:, 5])
    return str(repair.fit(X, y, treatment=t, propensity=0.5).assess(cost=1))


def theirs(X, y, t, trees):
    DRLearner(model_propensity=DummyClassifier(), model_regression=trees, model_final=trees).fit(
        y, t, X=X
    )


def seconds(function, *arguments, repeats=2):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function(*arguments)
        times.append(time.process_time() - start)
    return min(times)


def peak_megabytes(function, *arguments):
    tracemalloc.start()
    function(*arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


if __name__ == "__main__":
    with threadpool_limits(1):
        for rows, columns in ((1_000, 10), (10_000, 100), (100_000, 20)):
            data = make_experiment(rows, columns)
            own = seconds(ours, *data)
            print(f"{rows:>9,} x {columns:<3} {own:6.2f} s", end="")
            for name, trees in TREES.items():
                other = seconds(theirs, *data, trees)
                print(f" | DRLearner with {name} {other:.2f} s, {other / own:.1f}x", end="")
            print(flush=True)
        for rows in (100_000, 1_000_000):
            data = make_experiment(rows, 20)
            own, memory = seconds(ours, *data, repeats=1), peak_megabytes(ours, *data)
            print(f"{rows:>9,} x 20  {own:6.2f} s, {memory:,.0f} MB")
