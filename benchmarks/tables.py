"""How often the checks on a table refuse an ordinary outcome, and how often they find a fault.

Run as ``python -m benchmarks.tables``. The real columns are those of the causaldata package.
"""

import importlib
import pkgutil

import causaldata
import numpy as np
import pandas as pd

from repairkit.tables.reading import Roles, read_sample
from repairkit.tables.reading.agreement import require_agreement
from repairkit.tables.reading.coding import read_outcome
from repairkit.tables.reading.frames import FrameReader

REPEATS = 100
ROLES = Roles(treatment="t", outcome="y")
OUTCOMES = {
    "normal": lambda rng, n: rng.normal(50, 10, n),
    "rounded, near 0": lambda rng, n: rng.normal(8, 4, n).round(),
    "binary": lambda rng, n: rng.binomial(1, 0.2, n),
    "rating of 1 to 5": lambda rng, n: rng.integers(1, 6, n),
    "overdispersed count": lambda rng, n: rng.negative_binomial(0.3, 0.3, n),
    "rounded lognormal": lambda rng, n: rng.lognormal(2, 1.5, n).round(),
    "Pareto": lambda rng, n: rng.pareto(1.1, n),
    "mostly 0, capped": lambda rng, n: (
        rng.binomial(1, 0.1, n) * rng.lognormal(4, 1, n).round(2).clip(max=499)
    ),
    "price list": lambda rng, n: rng.choice([0, 9, 29, 99, 999], n, p=[0.8, 0.1, 0.06, 0.03, 0.01]),
}


def is_refused(log, experiment):
    try:
        samples = [read_sample(table, "a", ROLES) for table in (log, experiment)]
        require_agreement(*samples)
    except ValueError:
        return True
    return False


def with_code(code, rows):
    return lambda y: np.r_[np.full(rows, code), y[rows:]]


def simulated():
    faults = {
        "As it is": lambda y: y,
        "One -999": with_code(-999, 1),
        "Five -1": with_code(-1, 5),
        "Five 99": with_code(99, 5),
        "Five 99999": with_code(99999, 5),
        "Times 10": lambda y: 10 * y,
        "Times 100": lambda y: 100 * y,
    }
    print(f"Share refused, of {REPEATS} experiments with 60 to 1,000 rows:\n")
    print(f"| Outcome | {' | '.join(faults)} |\n|---{'|---:' * len(faults)}|")
    rng = np.random.default_rng(0)
    for name, draw in OUTCOMES.items():
        refused = np.zeros(len(faults))
        for rows in np.geomspace(60, 1000, REPEATS).astype(int):
            log = pd.DataFrame({"t": np.arange(2000) % 2, "y": draw(rng, 2000)})
            t, y = np.arange(rows) % 2, draw(rng, rows)
            tables = (pd.DataFrame({"t": t, "y": fault(y)}) for fault in faults.values())
            refused += [is_refused(log, table) for table in tables]
        print(f"| {name} | {' | '.join(f'{count / REPEATS:.0%}' for count in refused)} |")


def real():
    total = 0
    print("\nReal numeric columns that are refused as an outcome:\n")
    for module in pkgutil.iter_modules(causaldata.__path__):
        source = importlib.import_module(f"causaldata.{module.name}")
        if not hasattr(source, "load_pandas"):
            continue
        table = source.load_pandas().data.select_dtypes("number")
        total += table.shape[1]
        for name in table:
            try:
                read_outcome(FrameReader(table, module.name), name)
            except ValueError as error:
                print("-", str(error).split(" That looks")[0])
    print(f"\nof {total} columns.")


if __name__ == "__main__":
    simulated()
    real()
