"""How hard a search works, given what one draw of a trial costs.

These are choices, not derived. The closed forms and dense grids in tests/minimax check what they
give, and benchmarks/minimax.py times them.
"""

from typing import NamedTuple

from repairkit.minimax.coarse_risk import FEW_POINTS
from repairkit.risk import Trial


class Effort(NamedTuple):
    """The settings of a search for the worst case.

    Attributes
    ----------
    sizes : tuple of int
        Prime numbers of points. The first scans the class, and each next one refines the peaks.
    least_levels : int
        How many of them are used even if fewer already agree.
    tolerance : float
        How closely a climb finds the height of a peak. It is also the default ``rtol``.
    scattered : int
        States spread through the class, for peaks that lie on no scanned line.
    stride, side_stride : int
        A line gets one in ``stride`` of its nodes. In the scan, all but the main one get fewer.
    starts : int
        How many peaks of each figure are climbed.
    sweeps : int
        How often the first climb may go through all the coordinates.
    deep_levels : int
        At how many sizes a climb tries all its nodes. After that it only looks close by.
    offsets : tuple of float
        Moves in h from the best state, in standard errors, at which the engine measures too. With
        few points a climb can stop where a gate is not yet fully open.
    """

    sizes: tuple[int, ...]
    least_levels: int
    tolerance: float
    scattered: int
    stride: int
    side_stride: int
    starts: int
    sweeps: int
    deep_levels: int
    offsets: tuple[float, ...] = ()


_SMOOTH = Effort(
    sizes=(FEW_POINTS, 2039, 8191),
    least_levels=1,
    tolerance=1e-3,
    scattered=120,
    stride=1,
    side_stride=3,
    starts=4,
    sweeps=4,
    deep_levels=2,
)
#: Few points can agree by chance on where a jump lies.
_JUMPING = _SMOOTH._replace(sizes=(*_SMOOTH.sizes, 32749), least_levels=3)
#: For draws that cost tens of times more: those of a simulated policy, or taken one by one.
_COSTLY = Effort(
    sizes=(251, 1531),
    least_levels=2,
    tolerance=1e-2,
    scattered=40,
    stride=2,
    side_stride=12,
    starts=2,
    sweeps=1,
    deep_levels=1,
    offsets=(-1.5, 1.5),
)


def effort_for(trial: Trial) -> Effort:
    """Return the settings that suit a trial's policy and rules."""
    if trial.runs_draw_by_draw or not trial.policy.integrable:
        return _COSTLY
    return _SMOOTH if trial.learner.continuous else _JUMPING
