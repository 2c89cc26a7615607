"""The search for the states at which a pipeline does worst."""

import math
from collections.abc import Callable, Iterator
from itertools import product

import numpy as np

from repairkit.minimax.coarse_risk import SIZES, Screen
from repairkit.minimax.line_search import along, climb_line
from repairkit.minimax.state_space import State, StateSpace
from repairkit.risk.lattice import generating_vector
from repairkit.risk.trial import ASSESSMENT, LEARNING
from repairkit.validation import Array

BOTH = (LEARNING, ASSESSMENT)
_SCATTERED = 61
_STARTS = 4
#: The share of the highest peak that another must reach to stay in, at each number of points.
_CONTENDING = (0.6, 0.9, 0.97, 0.99)
_TOLERANCE = 1e-3
_AROUND = np.array([-1, -1 / 4, -1 / 16, 0, 1 / 16, 1 / 4, 1])


def find_worst_states(screen: Screen) -> list[list[State]]:
    """Return, for each MSE, the few states at which it may be largest."""
    # Only rules that jump need the most points, and a sampled policy would be slow and stay noisy.
    may_jump = screen.trial.policy.integrable and not screen.trial.learner.continuous
    sizes = SIZES[1:] if may_jump else SIZES[1:-1]
    levels = [screen, *(Screen(screen.trial, screen.space, size, screen.seed) for size in sizes)]
    worst = []
    for figure, states in zip(BOTH, _scan(screen), strict=True):
        for level, share in zip(levels, _CONTENDING, strict=False):
            # A rule need not be symmetric, and fewer points may have picked the wrong side.
            states += [state._replace(c=0 - state.c, h=0 - state.h) for state in states]
            starts = _distinct(level, states, figure, share)
            states = [_ascend(level, start, figure) for start in starts]
            may_stop = not may_jump or level.size > SIZES[1]
            if level is levels[-1] or (may_stop and _is_precise(level, states, figure)):
                break
        worst.append(_distinct(level, states, figure, _CONTENDING[-1]))
    return worst


def _scan(screen: Screen) -> list[list[State]]:
    """Return the peaks along h at the middle and the edges of the class, and in a scatter."""
    space = screen.space
    nodes = space.bias_nodes()
    peaks: list[list[State]] = [[], []]
    edges = product(
        (space.tau_max, space.tau_min), (0.0, space.c_max, -space.c_max), (space.contamination, 0.0)
    )
    halfway = [(space.tau_max, side * space.c_max / 2, space.contamination) for side in (1, -1)]
    for index, (tau, c, zeta) in enumerate(dict.fromkeys([*edges, *halfway])):
        is_main = c == 0 and tau == space.tau_max
        # The other lines take turns at the nodes, so that together they are dense too.
        chosen = nodes if is_main else np.union1d(nodes[index % 3 :: 3], nodes[[0, -1]])
        heights = np.max([np.zeros(2), *screen.seen.values()], axis=0)
        line = along(State(c, 0.0, tau, zeta), "h")
        found = climb_line(screen, line, chosen, BOTH, tolerance=0.03, rounds=6, rivals=heights)
        for figure in BOTH:
            peaks[figure] += found[figure]
    scattered = list(_scatter(space, nodes))
    for figure in BOTH:
        peaks[figure].append(scattered[np.argmax([screen(at)[figure] for at in scattered])])
    return peaks


def _scatter(space: StateSpace, bias_nodes: Array) -> Iterator[State]:
    lattice = np.outer(np.arange(_SCATTERED), generating_vector(_SCATTERED, 4)) + 0.5 / _SCATTERED
    for h, c, tau, zeta in (lattice % 1).tolist():
        yield State(
            space.c_max * (2 * c - 1),
            float(np.quantile(bias_nodes, h)),
            space.tau_min + tau * (space.tau_max - space.tau_min),
            space.contamination * zeta,
        )


def _distinct(screen: Screen, states: list[State], figure: int, share: float) -> list[State]:
    """Return the highest few states, leaving out mirror images and repeats of one peak."""
    ranked = sorted(dict.fromkeys(states), key=lambda state: -screen(state)[figure])
    kept = ranked[:1]
    for state in ranked[1:]:
        is_repeat = any(
            math.isclose(abs(state.h), abs(other.h), rel_tol=0.1)
            and math.isclose(state.c * state.h, other.c * other.h, rel_tol=0.3)
            for other in kept
        )
        if not is_repeat and screen(state)[figure] > share * screen(kept[0])[figure]:
            kept.append(state)
    return kept[:_STARTS]


def _is_precise(screen: Screen, states: list[State], figure: int) -> bool:
    """Return whether other points would give the same figures."""
    others = [Screen(screen.trial, screen.space, screen.size, screen.seed + at) for at in (1, 2, 3)]
    values = np.array([[each(state)[figure] for each in (screen, *others)] for state in states])
    return bool(np.ptp(values, axis=1).max() <= 6 * _TOLERANCE * values.max())


def _ascend(screen: Screen, state: State, figure: int) -> State:
    """Climb along one line after another. With more points it only settles what fewer found."""
    is_first, is_local = screen.size == SIZES[0], screen.size > SIZES[1]
    for _ in range(4 if is_first and screen.trial.policy.integrable else 1):
        before = state
        for make_line in (_bias_line, _coef_line, _noise_line, _contamination_line, _ridge_line):
            line, nodes, start = make_line(screen.space, state)
            nodes = np.union1d(nodes, start)
            if is_local and make_line is not _bias_line:
                nodes = nodes[max(np.searchsorted(nodes, start) - 1, 0) :][:3]
            # The edge of a gate is met along h. Elsewhere more halving would chase the noise.
            rounds = 3 if is_first else 1
            if make_line is _bias_line and screen.trial.policy.integrable:
                rounds = 12 if is_first else 8
            peaks = climb_line(screen, line, nodes, [figure], tolerance=_TOLERANCE, rounds=rounds)
            found = peaks[0][0]
            if screen(found)[figure] > screen(state)[figure] * (1 + _TOLERANCE / 10):
                state = found
            # A small move in h alone does not change where the other coordinates peak.
            if make_line is _bias_line and abs(state.h - before.h) < 0.1 * abs(before.h):
                before = state
        if screen(state)[figure] <= screen(before)[figure] * (1 + _TOLERANCE):
            break
    return state


#: The state at each position, the positions to try, and the position to start from.
Line = tuple[Callable[[float], State], Array, float]


def _bias_line(space: StateSpace, state: State) -> Line:
    reach = 0.3 * max(abs(state.h), min(space.mean_se(space.tau_max), space.h_max) / 2)
    nodes = np.clip(state.h + reach * _AROUND, -space.h_max, space.h_max)
    return along(state, "h"), nodes, state.h


def _coef_line(space: StateSpace, state: State) -> Line:
    return along(state, "c"), space.coef_nodes(), state.c


def _noise_line(space: StateSpace, state: State) -> Line:
    return along(state, "tau"), space.noise_nodes(), state.tau


def _contamination_line(space: StateSpace, state: State) -> Line:
    return along(state, "zeta"), space.contamination_nodes(), state.zeta


def _ridge_line(space: StateSpace, state: State) -> Line:
    """Trade ζ against h², which Q cannot see, and so follow the edge of a gate on Q."""
    total = state.h**2 + state.zeta

    def line(zeta: float) -> State:
        size = min(math.sqrt(max(total - zeta, 0.0)), space.h_max)
        return state._replace(h=math.copysign(size, state.h), zeta=zeta)

    return line, np.linspace(0, min(total, space.contamination), 5), state.zeta
