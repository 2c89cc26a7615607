"""Seeds hashed from the scenario and the policy, so that pipelines stay paired."""

import hashlib
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from repairkit.model.scenario import Scenario
from repairkit.validation import check_generator


def run_seed(random_state: Any) -> int:
    """Return the integer that a run records: the one given, or else one drawn."""
    if type(random_state) is int and random_state >= 0:
        return random_state
    rng = check_generator(random_state)
    return int(random_state if isinstance(random_state, Integral) else rng.integers(2**53))


def cell_seed(seed: int, scenario: Scenario, policy: Any) -> int:
    """Return the seed of one cell. The bounds are left out, because they do not change the data."""
    # Adding 0.0 turns −0.0 into 0.0.
    state = scenario.c + 0.0, scenario.h + 0.0, scenario.tau, scenario.zeta + 0.0
    text = repr((seed, state, scenario.m, scenario.n, scenario.k, _outline(policy)))
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=16).digest())


def _outline(value: Any) -> Any:
    """Reduce a value to what is the same in every process.

    Functions and other objects count by name alone: two policies that share a seed do no harm.
    """
    if isinstance(value, BaseEstimator):
        return type(value).__name__, _outline(value.get_params(deep=False))
    if isinstance(value, dict):
        return sorted(repr((_outline(key), _outline(at))) for key, at in value.items())
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_outline(each) for each in value]
    if isinstance(value, Real):
        return float(value) + 0.0
    if isinstance(value, str):
        return value
    return getattr(value, "__name__", type(value).__name__)
