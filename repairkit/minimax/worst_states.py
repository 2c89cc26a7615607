"""The search for the states at which a pipeline does worst.

Its constants are choices, not derived. The dense grids and closed forms in tests/minimax check
what they give.
"""

import math
from collections.abc import Callable
from itertools import product

import numpy as np

from repairkit.minimax.coarse_risk import BOTH, CoarseRisk
from repairkit.minimax.effort import Effort
from repairkit.minimax.line_search import CONTENDING, along, climb_line
from repairkit.minimax.state_samples import spread_states
from repairkit.minimax.state_space import State, StateSpace
from repairkit.validation import Array

#: The share of the highest peak that another must reach to stay in, at each number of points.
_CONTENDING = (CONTENDING, 0.9, 0.97, 0.99)
#: The scan is this many times less exact than a climb, and halves an interval this often at most.
_SCAN_LOOSENESS, _SCAN_HALVINGS = 30, 7
#: Two states are on one peak if |h| and c·h agree to these relative tolerances.
_SAME_BIAS, _SAME_COEF = 0.1, 0.3
#: Halvings in the first climb and in later ones. The edge of a gate is met along h, so h gets
#: many. In the other coordinates more would only chase the noise.
_BIAS_HALVINGS, _OTHER_HALVINGS = (12, 8), (3, 1)
#: The values of h that a climb tries around its start, as shares of |h|.
_AROUND = 0.3 * np.array([-1, -1 / 4, -1 / 16, 0, 1 / 16, 1 / 4, 1])


def find_worst_states(risk: CoarseRisk, effort: Effort) -> list[list[State]]:
    """Return, for each MSE, the few states at which it may be largest."""
    worst = []
    for figure, states in zip(BOTH, _scan(risk, effort), strict=True):
        levels = [risk, *(risk.resized(size, figure) for size in effort.sizes[1:])]
        for depth, level in enumerate(levels):
            # A rule need not be symmetric, and fewer points may have picked the wrong side.
            states += [state._replace(c=0 - state.c, h=0 - state.h) for state in states]
            starts = _distinct(level, states, figure, _CONTENDING[depth])[: effort.starts]
            states = [_ascend(level, start, figure, effort, depth) for start in starts]
            may_stop = effort.least_levels <= depth + 1 < len(levels)
            if may_stop and _is_precise(level, states, figure, effort.tolerance):
                break
        best, *others = _distinct(level, states, figure, 1 - 10 * effort.tolerance)
        moved = best.h + risk.space.errors(np.array([best]))[0, 1] * np.array(effort.offsets)
        others += [best._replace(h=h) for h in moved.tolist() if abs(h) <= risk.space.h_max]
        worst.append([best, *others])
    return worst


def _scan(risk: CoarseRisk, effort: Effort) -> list[list[State]]:
    """Return the peaks along h at the middle and the edges of the class, and in a scatter."""
    space = risk.space
    nodes = space.bias_nodes()
    spread = spread_states(space, effort.scattered, np.random.default_rng(risk.seed))
    spread[::2, :2] *= -1
    scattered = [State(*state) for state in spread.tolist()]
    peaks = [list(scattered) for _ in BOTH]
    risk.over(scattered)
    tolerance = _SCAN_LOOSENESS * effort.tolerance
    edges = product(
        (space.tau_max, space.tau_min), (0.0, space.c_max, -space.c_max), (space.contamination, 0.0)
    )
    halfway = [(space.tau_max, side * space.c_max / 2, space.contamination) for side in (1, -1)]
    for index, (tau, c, zeta) in enumerate(dict.fromkeys([*edges, *halfway])):
        is_main = c == 0 and tau == space.tau_max
        # The other lines each take different nodes, so that together they try every h.
        chosen = _thinned(nodes, effort.stride if is_main else effort.side_stride, index)
        line, best = along(State(c, 0.0, tau, zeta), "h"), np.max([*risk.seen.values()], axis=0)
        tops = climb_line(risk, line, chosen, BOTH, tolerance, rounds=_SCAN_HALVINGS, rivals=best)
        for figure in BOTH:
            peaks[figure] += tops[figure]
    return peaks


def _thinned(nodes: Array, stride: int, turn: int = 0) -> Array:
    return np.union1d(nodes[turn % stride :: stride], nodes[[0, -1]])


def _distinct(risk: CoarseRisk, states: list[State], figure: int, share: float) -> list[State]:
    """Return the highest states, leaving out mirror images and repeats of one peak."""
    risk.over(states)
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
    return kept


def _is_precise(risk: CoarseRisk, states: list[State], figure: int, tolerance: float) -> bool:
    """Return whether three other sets of points give the same figures, to ±3 tolerances."""
    others = [risk.resized(risk.size, figure, reseed) for reseed in (1, 2, 3)]
    values = np.array([each.over(states)[figure] for each in (risk, *others)])
    return bool(np.ptp(values, axis=0).max() <= 6 * tolerance * values.max())


def _ascend(risk: CoarseRisk, state: State, figure: int, effort: Effort, depth: int) -> State:
    """Climb along one line after another. The more points it has, the less far it looks."""
    is_first, is_local, tolerance = depth == 0, depth >= effort.deep_levels, effort.tolerance
    for _ in range(effort.sweeps if is_first else 1):
        before = state
        for direction in ("h", "c", "tau", "zeta", "ridge"):
            line, nodes, start = _line(risk.space, state, direction)
            nodes = np.union1d(_thinned(np.unique(nodes), effort.stride), start)
            if is_local and direction != "h":
                nodes = nodes[max(np.searchsorted(nodes, start) - 1, 0) :][:3]
            first, later = _BIAS_HALVINGS if direction == "h" else _OTHER_HALVINGS
            rounds = first if is_first else later
            found = climb_line(risk, line, nodes, [figure], tolerance, rounds=rounds)
            if risk(found[0][0])[figure] > risk(state)[figure] * (1 + tolerance / 10):
                state = found[0][0]
            # A small move in h alone does not change where the other coordinates peak.
            if direction == "h" and abs(state.h - before.h) < _SAME_BIAS * abs(before.h):
                before = state
        if risk(state)[figure] <= risk(before)[figure] * (1 + tolerance):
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
