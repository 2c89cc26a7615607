"""Run an experiment only until it shows whether the logged coefficient should move."""

import numpy as np

from repairkit import RepairPipeline
from repairkit.policies import AdaptiveCapped, StopWhenSignClear

rng = np.random.default_rng(0)


# These two functions stand for your systems. The log suggests 0.2, and the truth is 1.
def read_log(rows):
    doses = rng.choice([-1.0, 1.0], rows)
    return doses, rng.normal(0.2 * doses, 1.4)


def treat(units, dose):
    return rng.normal(1.0 * dose, 1.6, units)


policy = AdaptiveCapped(StopWhenSignClear(clearance=2, block=20))
experiment = policy.start(m=50_000, n=500, k=2_000)
while query := experiment.ask():
    experiment.record(
        observational=read_log(query.observational),
        cheap=treat(query.cheap, dose=0),
        diagnostic=treat(query.diagnostic, query.dose),
    )

print(experiment)
print(RepairPipeline().fit(experiment.evidence()).assess())
