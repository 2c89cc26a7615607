"""Seeds hashed from the scenario and the policy, so that pipelines stay paired."""

import hashlib
from dataclasses import fields
from numbers import Integral

import numpy as np

from repairkit.model.base_scenario import BaseScenario
from repairkit.policies import Policy
from repairkit.validation import Seed, check_generator


def run_seed(random_state: Seed) -> int:
    """Return the integer that a run records: the one given, or else one drawn."""
    if type(random_state) is int and random_state >= 0:
        return random_state
    rng = check_generator(random_state)
    return int(random_state if isinstance(random_state, Integral) else rng.integers(2**53))


def cell_seed(seed: int, scenario: BaseScenario, policy: Policy) -> int:
    """Return the seed of one cell, from the scenario's numbers and the policy's name.

    Cells that differ only in other objects, such as the bounds, share a seed and so are paired.
    """
    digest = hashlib.blake2b(f"{seed} {type(policy).__name__}".encode(), digest_size=16)
    for field in fields(scenario):
        value = getattr(scenario, field.name)
        if isinstance(value, int | float):
            digest.update(f"{field.name}={value + 0.0};".encode())  # Adding turns −0.0 into 0.0.
        elif isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            digest.update((value + 0.0).tobytes())
    return int.from_bytes(digest.digest())
