"""Time two checkouts of repairkit in turns, so that a machine's changing speed hits both alike."""

import sys
from pathlib import Path

import numpy as np
from joblib.externals.loky import ProcessPoolExecutor
from threadpoolctl import threadpool_limits

HERE = Path(__file__).parents[1]


def import_from(checkout):
    sys.path.insert(0, str(checkout))
    import repairkit

    assert Path(repairkit.__file__).is_relative_to(checkout), repairkit.__file__
    # These benchmarks run on both, and not the other checkout's own.
    del sys.path[0]
    threadpool_limits(1)


def process_on(checkout=HERE):
    """Return a fresh process that imports a checkout's package, and these benchmarks."""
    return ProcessPoolExecutor(1, initializer=import_from, initargs=(Path(checkout).resolve(),))


def in_turns(function, cases, other, turns=3):
    """Return ours and the other checkout's least seconds for each case. ``function`` times one."""
    with process_on(HERE) as ours, process_on(other) as theirs:
        seconds = [
            [each.submit(function, case).result() for each in [ours, theirs] * turns]
            for case in cases
        ]
    return np.reshape(seconds, (-1, turns, 2)).min(axis=1).T
