"""Coverage of the 95% gain interval under adaptive sampling, and of the fixed design's."""

import numpy as np

from repairkit import Bounds, RepairPipeline, Scenario
from repairkit.policies import AdaptiveCapped, Query, StopWhenPrecise, StopWhenSignClear

DRAWS = 40_000
SCENARIO = Scenario(h=0, m=10**9, n=10**9, k=256)


def looks_clear(history):
    return np.abs(history.experimental_coef - history.reference) > 1.96 * history.experimental_se


def peek(history):
    return Query(**history.left._asdict() | {"diagnostic": ~looks_clear(history)})


def lower_the_dose(history):
    dose = np.where(looks_clear(history), 0.01, 1)
    return Query(**history.left._asdict() | {"diagnostic": 1}, dose=dose)


def informed(history):
    """Knows the state: dilutes a high V̂ with cheap draws, and stops at the first miss."""
    goes_on = np.abs(history.experimental_coef - SCENARIO.theta) <= history.margin()
    is_high = (history.experimental_variance > 0.8 * SCENARIO.variance) & (history.dof > 0)
    dilutes = is_high & (history.dof < 20 * history.k + 200)
    return Query(
        observational=history.left.observational,
        cheap=(goes_on & dilutes) * np.ceil(0.1 * history.dof),
        diagnostic=(goes_on & ~dilutes) * np.maximum(history.used.diagnostic // 200, 1),
    )


def coverage(evidence):
    report = RepairPipeline().fit(evidence).assess()
    gain = (SCENARIO.theta - evidence.reference) ** 2 - (SCENARIO.theta - report.coef) ** 2
    return report.gain_interval.covers(gain).mean()


def main():
    print("| Rule | Cap k | Interval for adaptive evidence | Plain interval |\n|---|---|---|---|")
    for name, rule, k in [
        ("Stop at 1.96 standard errors", peek, 256),
        ("Lower the dose at 1.96 standard errors", lower_the_dose, 256),
        ("`StopWhenSignClear()`", StopWhenSignClear(), 10**6),
        ("`StopWhenPrecise(0.5)`", StopWhenPrecise(0.5), 10**6),
        ("Knows θ and V, and hunts for a miss", informed, 10**6),
    ]:
        evidence = AdaptiveCapped(rule).fit(SCENARIO.replace(k=k)).sample(DRAWS, 0)
        # With nothing declared, the interval is M ± t·se.
        plain = evidence.replace(adaptive=False, bounds=Bounds())
        print(f"| {name} | {k:,} | {coverage(evidence):.1%} | {coverage(plain):.1%} |")


if __name__ == "__main__":
    main()
