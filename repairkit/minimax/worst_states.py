"""The search for the states at which a pipeline does worst.

Its constants are choices, not derived. The dense grids and closed forms in tests/minimax check
what they give.
"""

import math
from collections.abc import Callable
from itertools import product

import numpy as np

from repairkit.minimax.coarse_risk import BOTH, SIZES, CoarseRisk
from repairkit.minimax.line_search import CONTENDING, along, climb_line
from repairkit.minimax.state_space import State, StateSpace
from repairkit.risk.lattice import generating_vector
from repairkit.validation import Array

#: The prime number of states scattered through the class, for peaks that lie on no scanned line.
_SCATTERED = 61
#: How many peaks of each figure are climbed.
_STARTS = 4
#: The share of the highest peak that another must reach to stay in, at each number of points.
_CONTENDING = (CONTENDING, 0.9, 0.97, 0.99)
#: How closely the first scan and the climb find the height of a peak. The second is `worst_case`'s
#: default ``rtol``.
_SCAN_TOLERANCE, _TOLERANCE = 0.03, 1e-3
#: Two states are on one peak if |h| and c·h agree to these relative tolerances.
_SAME_BIAS, _SAME_COEF = 0.1, 0.3
#: The values of h that a climb tries around its start, as shares of |h|.
_AROUND = 0.3 * np.array([-1, -1 / 4, -1 / 16, 0, 1 / 16, 1 / 4, 1])


def find_worst_states(risk: CoarseRisk) -> list[State]:
    """Return the few states at which either MSE may be largest."""
    # Only rules that jump need the most points, and a sampled policy would be slow and stay noisy.
    may_jump = risk.trial.policy.integrable and not risk.trial.learner.continuous
    sizes = SIZES[1:] if may_jump else SIZES[1:-1]
    levels = [risk, *(CoarseRisk(risk.trial, risk.space, size, risk.seed) for size in sizes)]
    worst = []
    for figure, states in zip(BOTH, _scan(risk), strict=True):
        for level, share in zip(levels, _CONTENDING, strict=False):
            # A rule need not be symmetric, and fewer points may have picked the wrong side.
            states += [state._replace(c=0 - state.c, h=0 - state.h) for state in states]
            starts = _distinct(level, states, figure, share)
            states = [_ascend(level, start, figure) for start in starts]
            may_stop = not may_jump or level.size > SIZES[1]
            if level is levels[-1] or (may_stop and _is_precise(level, states, figure)):
                break
        worst += _distinct(level, states, figure, _CONTENDING[-1])
    return list(dict.fromkeys(worst))


def _scan(risk: CoarseRisk) -> list[list[State]]:
    """Return the peaks along h at the middle and the edges of the class, and in a scatter."""
    space = risk.space
    nodes = space.bias_nodes()
    scattered = _scatter(space, nodes)
    peaks = [[scattered[np.argmax([risk(at)[figure] for at in scattered])]] for figure in BOTH]
    edges = product(
        (space.tau_max, space.tau_min), (0.0, space.c_max, -space.c_max), (space.contamination, 0.0)
    )
    halfway = [(space.tau_max, side * space.c_max / 2, space.contamination) for side in (1, -1)]
    for index, (tau, c, zeta) in enumerate(dict.fromkeys([*edges, *halfway])):
        is_main = c == 0 and tau == space.tau_max
        # Each other line gets a different third of the nodes, so that together they are dense too.
        chosen = nodes if is_main else np.union1d(nodes[index % 3 :: 3], nodes[[0, -1]])
        line, best = along(State(c, 0.0, tau, zeta), "h"), np.max([*risk.seen.values()], axis=0)
        tops = climb_line(risk, line, chosen, BOTH, _SCAN_TOLERANCE, rounds=6, rivals=best)
        for figure in BOTH:
            peaks[figure] += tops[figure]
    return peaks


def _scatter(space: StateSpace, bias_nodes: Array) -> list[State]:
    lattice = np.outer(np.arange(_SCATTERED), generating_vector(_SCATTERED, 4)) + 0.5 / _SCATTERED
    shares = (lattice % 1)[:, [1, 0, 2, 3]]
    states = space.lowest + shares * (space.highest - space.lowest)
    states[:, 1] = np.quantile(bias_nodes, shares[:, 1])
    return [State(*state) for state in states.tolist()]


def _distinct(risk: CoarseRisk, states: list[State], figure: int, share: float) -> list[State]:
    """Return the highest few states, leaving out mirror images and repeats of one peak."""
    ranked = sorted(dict.fromkeys(states), key=lambda state: -risk(state)[figure])
    kept = ranked[:1]
    for state in ranked[1:]:
        is_repeat = any(
            math.isclose(abs(state.h), abs(other.h), rel_tol=_SAME_BIAS)
            and math.isclose(state.c * state.h, other.c * other.h, rel_tol=_SAME_COEF)
            for other in kept
        )
        if not is_repeat and risk(state)[figure] > share * risk(kept[0])[figure]:
            kept.append(state)
    return kept[:_STARTS]


def _is_precise(risk: CoarseRisk, states: list[State], figure: int) -> bool:
    """Return whether three other sets of points give the same figures, to ±3 tolerances."""
    others = [CoarseRisk(risk.trial, risk.space, risk.size, risk.seed + at) for at in (1, 2, 3)]
    values = np.array([[each(state)[figure] for each in (risk, *others)] for state in states])
    return bool(np.ptp(values, axis=1).max() <= 6 * _TOLERANCE * values.max())


def _ascend(risk: CoarseRisk, state: State, figure: int) -> State:
    """Climb along one line after another. The more points it has, the less far it looks."""
    is_first, is_local = risk.size == SIZES[0], risk.size > SIZES[1]
    for _ in range(4 if is_first and risk.trial.policy.integrable else 1):
        before = state
        for direction in ("h", "c", "tau", "zeta", "ridge"):
            line, nodes, start = _line(risk.space, state, direction)
            nodes = np.union1d(nodes, start)
            if is_local and direction != "h":
                nodes = nodes[max(np.searchsorted(nodes, start) - 1, 0) :][:3]
            # The edge of a gate is met along h. Elsewhere more halving would chase the noise.
            rounds = 3 if is_first else 1
            if direction == "h" and risk.trial.policy.integrable:
                rounds = 12 if is_first else 8
            found = climb_line(risk, line, nodes, [figure], _TOLERANCE, rounds=rounds)
            if risk(found[0][0])[figure] > risk(state)[figure] * (1 + _TOLERANCE / 10):
                state = found[0][0]
            # A small move in h alone does not change where the other coordinates peak.
            if direction == "h" and abs(state.h - before.h) < _SAME_BIAS * abs(before.h):
                before = state
        if risk(state)[figure] <= risk(before)[figure] * (1 + _TOLERANCE):
            break
    return state


def _line(
    space: StateSpace, state: State, direction: str
) -> tuple[Callable[[float], State], Array, float]:
    """Return the state at each position, the positions to try, and the position of ``state``."""
    if direction == "h":
        scale = max(abs(state.h), min(space.mean_se(space.tau_max), space.h_max) / 2)
        nodes = np.clip(state.h + scale * _AROUND, -space.h_max, space.h_max)
        return along(state, "h"), nodes, state.h
    if direction != "ridge":
        return along(state, direction), space.nodes(direction), getattr(state, direction)
    # Q sees only h² + ζ, so the edge of a gate on Q runs along the line that keeps their sum.
    total = state.h**2 + state.zeta

    def ridge(zeta: float) -> State:
        size = min(math.sqrt(max(total - zeta, 0.0)), space.h_max)
        return state._replace(h=math.copysign(size, state.h), zeta=zeta)

    return ridge, np.linspace(0, min(total, space.contamination), 5), state.zeta
