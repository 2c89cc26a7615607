"""Random states: spread over the class, or close to some given ones.

They lie in the half of the class that has h ≥ 0. The constants are choices, which
benchmarks/minimax.py checks through the gap between the best rule and the bound.
"""

import numpy as np
from scipy.stats import qmc

from repairkit.minimax.state_space import State, StateSpace
from repairkit.model.scenario import Scenario
from repairkit.validation import Array

#: For c, h, τ and ζ, the chances of lying on the lower edge, near it, anywhere, near the upper
#: edge, and on it. Most risks peak at a large |h| and τ, or where the sign of h is in doubt.
_PLACES = np.array(
    [
        [0.12, 0.10, 0.56, 0.10, 0.12],
        [0.02, 0.18, 0.30, 0.30, 0.20],
        [0.06, 0.02, 0.27, 0.35, 0.30],
        [0.30, 0.05, 0.30, 0.05, 0.30],
    ]
)
#: A neighbour differs in each coordinate with this chance, so that most stay on their edges.
_MOVED = 0.6
#: A step to a neighbour is a standard error, but at most this share of the coordinate's range.
_LONGEST_STEP = 0.2


def states_of(*scenarios: Scenario) -> Array:
    """Return the states of some scenarios, mirrored if h < 0."""
    states = np.array([[at.c, at.h, at.tau, at.zeta] for at in scenarios])
    states[states[:, 1] < 0, :2] *= -1
    return states


def spread_states(space: StateSpace, count: int, rng: np.random.Generator) -> Array:
    """Return states all over the class, with more of them on and near its edges."""
    points = qmc.Halton(4, seed=rng.integers(2**63)).random(count).T
    errors = space.errors(np.array([State(0.0, 0.0, space.tau_max, 0.0), space.corner]))
    columns = []
    for axis, (low, high) in enumerate(zip(space.lowest, space.highest, strict=True)):
        ends = np.cumsum([0, *_PLACES[axis]])
        place, share = np.divmod(np.interp(points[axis], ends, np.arange(len(ends))), 1)
        # Near an edge, distances are even on a log scale from one standard error to the range.
        up, down = (se * np.sinh(share * np.arcsinh((high - low) / se)) for se in errors[:, axis])
        choices = [low, low + up, low + share * (high - low), high - down, high]
        columns.append(np.choose(place.astype(int), choices, mode="clip"))
    return space.clip(np.column_stack(columns))


def nearby_states(
    space: StateSpace, states: Array, weights: Array, count: int, rng: np.random.Generator
) -> Array:
    """Return neighbours of the states, with more around those of greater weight."""
    chances = np.sqrt(weights)
    starts = states[rng.choice(len(states), count, p=chances / chances.sum())]
    steps = np.minimum(space.errors(starts), _LONGEST_STEP * (space.highest - space.lowest))
    steps *= rng.normal(size=starts.shape) * (rng.random(starts.shape) < _MOVED)
    return space.clip(starts + steps)
