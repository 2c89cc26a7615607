"""Seeds hashed from the scenario and the policy, so that pipelines stay paired."""

import hashlib
from dataclasses import fields
from numbers import Integral

from repairkit.evaluation.grid.labels import as_numbers
from repairkit.model.base_scenario import BaseScenario
from repairkit.pipeline import RepairPipeline
from repairkit.validation import Seed, check_generator


def run_seed(random_state: Seed) -> int:
    """Return the integer that a run records: the one given, or else one drawn."""
    if type(random_state) is int and random_state >= 0:
        return random_state
    rng = check_generator(random_state)
    return int(random_state if isinstance(random_state, Integral) else rng.integers(2**53))


def cell_seed(seed: int, scenario: BaseScenario, pipeline: RepairPipeline) -> int:
    """Return the seed of one cell, from the scenario's numbers and the policy's name.

    Cells that differ only in other objects, such as the bounds, share a seed and so are paired.
    """
    state: list[object] = []
    budget: list[object] = []
    for field in fields(scenario):
        value = getattr(scenario, field.name)
        if (numbers := as_numbers(value)) is not None:
            value = numbers.tobytes()
        if isinstance(value, int | float | bytes):
            # Adding turns −0.0 into 0.0.
            exact = float(value) + 0.0 if isinstance(value, float) else value
            (budget if field.name in scenario.budget_fields else state).append(exact)
    # Saved results are replayed from this text, so its form must not change.
    text = repr((seed, tuple(state), *budget, (type(pipeline.part("policy")).__name__, [])))
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=16).digest())
