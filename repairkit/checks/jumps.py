"""The search for a jump in a rule, along some lines through its data."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from repairkit.validation import Array

LINES = 8
#: Suspect steps on each line, steps in the first and later scans, and the number of later scans.
_SUSPECTS, _STEPS, _SUBSTEPS, _ZOOMS = 4, 1024, 16, 9


class Jump(NamedTuple):
    """The largest step that survived the zoom, with its line and its position there."""

    size: float
    line: int
    position: float


def largest_jump(respond: Callable[[Any, Array], Any], reach: float) -> Jump:
    """Zoom in on the most irregular steps. A jump keeps its size, and a slope does not.

    ``respond(lines, positions)`` gives one number for each pair of a line's index and a position,
    which runs to ±``reach``.
    """

    def steps_along(lines: Any, rows: Array) -> Array:
        values = respond(np.repeat(lines, rows.shape[1]), rows.ravel())
        return np.diff(np.reshape(values, rows.shape))

    # The first positions are dense near 0, where rules turn.
    first = np.sinh(np.arcsinh(reach) * np.linspace(-1, 1.01, _STEPS + 1))
    lines, positions = np.arange(LINES), np.tile(first, (LINES, 1))
    slopes = steps_along(lines, positions) / np.diff(positions)
    surprise = np.abs(2 * slopes[:, 1:-1] - slopes[:, :-2] - slopes[:, 2:])
    lines = np.repeat(lines, _SUSPECTS)
    step = np.argsort(surprise)[:, -_SUSPECTS:].ravel() + 1
    low, high, suspects = positions[lines, step], positions[lines, step + 1], np.arange(len(lines))
    for _ in range(_ZOOMS):
        positions = np.linspace(low, high, _SUBSTEPS + 1, axis=1)
        steps = steps_along(lines, positions)
        step = np.argmax(np.abs(steps - np.median(steps, axis=1, keepdims=True)), axis=1)
        low, high = positions[suspects, step], positions[suspects, step + 1]
    jumps = np.abs(steps[suspects, step])
    worst = np.argmax(jumps)
    return Jump(jumps[worst], lines[worst], low[worst])
