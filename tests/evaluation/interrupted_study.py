"""A user's script, with its rules in ``__main__``. One cell hangs for as long as a file exists."""

import signal
import sys
import time
from pathlib import Path

from repairkit import Evaluator, RepairPipeline
from repairkit.learners import Learner
from repairkit.policies import FixedDirect


class Shrunk(Learner):
    def prepare(self, m, n, k, bounds):
        self.share_ = k / (k + 1)

    def repair(self, evidence):
        return self.share_ * evidence.experimental_coef


class Tagged(FixedDirect):
    def __init__(self, tag=None):
        self.tag = tag


def hangs(draws):
    while draws.scenario.h == 0.5 and Path("hold").exists():
        Path("hanging").touch()
        time.sleep(0.02)
    return draws.coef


def study(**options):
    pipelines = {"mine": RepairPipeline(Shrunk(), policy=Tagged(lambda: {"a", "b"}))}
    grid = {"h": [0.0, 0.1, 0.2, 0.3, 0.4, 0.5], "m": [99], "n": [99], "k": [16]}
    return Evaluator(pipelines, grid, metrics={"coef": hangs}, rtol=0.02, **options)


if __name__ == "__main__":
    # A shell may start a background job with Ctrl-C ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    evaluator = study(n_jobs=int(sys.argv[1]), cache_dir="cache")
    try:
        evaluator.run()
    finally:
        evaluator.results_.save(sys.argv[2])
