"""The peaks of both MSEs along a line of states."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from repairkit.minimax.coarse_risk import ASSESSMENT, WRONG_SIGN, CoarseRisk
from repairkit.minimax.state_space import State
from repairkit.validation import Array

# These are choices, not derived. The dense grids in tests/minimax check them.
#: A step of this share of the highest risk between neighbours is a cliff, which may hide a peak.
_CLIFF = 0.3
#: A peak below this share of the highest risk is not worth refining.
CONTENDING = 0.6
#: How many peaks of each figure one line reports.
_PEAKS = 3
#: A peak of the wrong-sign MSE is unresolved while a neighbour is below this share of it.
_SHEER = 0.1


def climb_line(
    risk: CoarseRisk,
    line: Callable[[float], State],
    nodes: Array,
    figures: Sequence[int],
    tolerance: float,
    *,
    rounds: int,
    rivals: Array | None = None,
) -> list[list[State]]:
    """Return the highest local maxima of each figure, the best first.

    Intervals are halved at cliffs, and beside each contending peak until its neighbours are within
    ``tolerance`` of it. Halving, unlike a parabola, also finds a peak at the edge of a gate.
    ``rivals`` holds the highest risks found on other lines.
    """
    positions = np.asarray(nodes, dtype=float)
    for remaining in range(rounds, -1, -1):
        values = risk.over([line(at) for at in positions.tolist()])
        peaks = [_local_maxima(values[figure]) for figure in figures]
        splits = _is_sheer(values[WRONG_SIGN]) & (ASSESSMENT in figures)
        for figure, indices in zip(figures, peaks, strict=True):
            height = max(values[figure].max(), 0.0 if rivals is None else rivals[figure])
            steps = np.abs(np.diff(values[figure]))
            is_beside = np.zeros(len(positions) + 1, dtype=bool)
            contenders = indices[values[figure, indices] > CONTENDING * height]
            is_beside[contenders] = is_beside[contenders + 1] = True
            splits |= steps > height * np.where(is_beside[1:-1], tolerance, _CLIFF)
        if not remaining or not splits.any():
            break
        positions = np.union1d(positions, (positions[:-1] + positions[1:])[splits] / 2)
    return [[line(at) for at in positions[indices].tolist()] for indices in peaks]


def _is_sheer(wrong_sign: Array) -> NDArray[np.bool_]:
    """Return the intervals that may hide a peak of the wrong-sign MSE, however small it looks.

    Far out it falls by orders of magnitude from one node to the next, so a node just past a gate
    can lie below every other risk while the edge of the gate lies above them all.
    """
    is_peak = np.zeros(len(wrong_sign), dtype=bool)
    is_peak[_local_maxima(wrong_sign)] = True
    left, right = wrong_sign[:-1], wrong_sign[1:]
    return is_peak[:-1] & (right < _SHEER * left) | is_peak[1:] & (left < _SHEER * right)


def _local_maxima(values: Array) -> NDArray[np.intp]:
    padded = np.concatenate([[-np.inf], values, [-np.inf]])
    indices = np.flatnonzero((values > padded[:-2]) & (values >= padded[2:]))
    return indices[np.argsort(-values[indices], kind="stable")[:_PEAKS]]


def along(state: State, coordinate: str) -> Callable[[float], State]:
    """Return the line through ``state`` on which one coordinate moves."""
    return lambda value: state._replace(**{coordinate: value})
