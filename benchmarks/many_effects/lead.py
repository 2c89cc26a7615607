"""How many times lower Recalibrate's risk is than that of the best published rule in each cell.

Run as ``python -m benchmarks.many_effects.lead``. A cell is a bias and a number of effects. Its
risk is averaged over fixed states, and "least" is the lowest lead at any one of them.
"""

import numpy as np
import pandas as pd
from scipy.stats import gmean

from benchmarks.many_effects.biases import FRESH, SUITE, TUNING, draw_states
from repairkit import VectorEvidence
from repairkit.learners import Recalibrate, Shrink

STATES, DRAWS = 20, 400
LEARNERS = [Recalibrate(), Shrink("green_strawderman"), Shrink("kappa1"), Shrink("kappa2")]


def cell(bias, d, kind, rng):
    thetas, references, se = draw_states(bias, d, STATES, rng, kind)
    risks = np.empty((STATES, len(LEARNERS)))
    for state, (theta, reference) in enumerate(zip(thetas, references, strict=True)):
        evidence = VectorEvidence(
            observational_coef=reference,
            experimental_coef=theta + se * rng.standard_normal((DRAWS, d)),
            experimental_se=se,
        )
        risks[state] = [np.mean((each.repair(evidence) - theta) ** 2) for each in LEARNERS]
    ours, *published = risks.mean(axis=0)
    return {
        "lead": min(published) / ours,
        "least": np.min(risks[:, 1:].min(axis=1) / risks[:, 0]),
        "over M": np.mean(se**2) / ours,
    }


def main():
    rng = np.random.default_rng(2027)
    for title, biases in {"Suite": SUITE, "Tuning": TUNING, "Fresh": FRESH}.items():
        cells = {
            (name, d): cell(bias, d, title, rng)
            for name, bias in biases.items()
            for d in (10, 20, 40)
        }
        table = pd.DataFrame(cells).T
        print(f"\n{title}\n{table.unstack(sort=False).round(2).to_string()}")
        by_size = table.lead.groupby(level=1).agg(gmean).round(2).to_dict()
        print(f"Geometric mean {gmean(table.lead):.2f}, by d {by_size}")
        print(f"Lowest cell {table.lead.min():.2f}, lowest state {table.least.min():.2f}")


if __name__ == "__main__":
    main()
