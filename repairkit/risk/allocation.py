"""How many points each proposal gets, and how wide the main one is."""

import math

import numpy as np

from repairkit.risk.result import standard_error
from repairkit.risk.sampling import LEAST_DRAWS_PER_RTOL
from repairkit.risk.scouting import Survey
from repairkit.risk.share import RATE, REPLICATES, Share
from repairkit.risk.trial import ASSESSMENT, LEARNING, WRONG_SIGN
from repairkit.validation import Array

SMALLEST, _LARGEST = 8, 2**18
#: The main proposal's scale and first size, for one, two, three and more widened axes.
_FIRST_DESIGNS = ((2.0, 256), (2.0, 256), (1.8, 512), (1.7, 1024))
#: The wrong-sign MSE is refined to this multiple of rtol, but only with small lattices.
_TAIL_TOLERANCE, _LARGEST_FOR_TAIL = 30, 1024


def first_design(found: Survey, rtol: float) -> tuple[list[float], int]:
    """Return the main proposal's scales and its first size.

    Widening an axis makes a smooth integrand periodic, so a lattice converges very fast along it,
    but it costs a dimension. An axis that the losses hardly feel is better left as it is.
    """
    sensitivity = found.sensitivity.tolist()
    is_wide = [True] + [not change < min(50 * rtol, 0.5) for change in sensitivity[1:]]
    scale, size = _FIRST_DESIGNS[min(sum(is_wide), len(_FIRST_DESIGNS)) - 1]
    if found.best[: ASSESSMENT + 1].min() == -np.inf:
        # An MSE of 0 has no error bar to go by, so it gets as long a look as plain sampling gives.
        size = max(size, on_grid(min(LEAST_DRAWS_PER_RTOL / (rtol * REPLICATES), 4096)))
    return [scale if wide else 1.0 for wide in is_wide], size


def event_size(rows: list[int], rtol: float) -> int:
    """Return the first size for a rare event that these figures feel."""
    return on_grid(min(max(0.5 / rtol, 64), _LARGEST_FOR_TAIL)) if WRONG_SIGN in rows else 128


def on_grid(size: float) -> int:
    """Round up to one of a few sizes, so that their lattices are built only once."""
    return min(round(2 ** (math.ceil(2 * math.log2(max(size, SMALLEST)) - 0.1) / 2)), _LARGEST)


def affordable(sizes: list[int], draws: int) -> list[int]:
    """Return the sizes, halved until they fit in ``draws``, or none if that leaves too little."""
    while sum(sizes) * REPLICATES > draws:
        if max(sizes) <= SMALLEST:
            return []
        sizes = [size and max(size // 2, SMALLEST) for size in sizes]
    return sizes if any(sizes) else []


def next_sizes(shares: list[Share], parts: Array, rtol: float) -> tuple[list[int], list[float]]:
    """Return the lattice that each share needs next, and each figure's error over its target."""
    total = parts[:, : WRONG_SIGN + 1].sum(axis=0)
    allowed = np.maximum(abs(total.sum(axis=1)) * (rtol / REPLICATES), 1e-300)
    allowed[WRONG_SIGN] *= _TAIL_TOLERANCE
    excess: list[float] = (standard_error(total) / allowed).tolist()
    sizes = [0] * len(shares)
    for row in (LEARNING, ASSESSMENT, WRONG_SIGN):
        if not excess[row] > 1:
            continue
        variances = standard_error(parts[:, row] / allowed[row]) ** 2
        variances *= excess[row] ** 2 / variances.sum()
        # The shares that matter split the allowed variance equally, with a little to spare.
        factors = variances * (1.1 * np.count_nonzero(variances > 0.3 / len(shares)))
        for index, (share, factor) in enumerate(zip(shares, factors.tolist(), strict=True)):
            if factor <= 1 or (row == WRONG_SIGN and share.size >= _LARGEST_FOR_TAIL):
                continue
            size = on_grid(share.size * min(max(factor - 1, 0.7), 40) ** (1 / RATE))
            largest = _LARGEST_FOR_TAIL if row == WRONG_SIGN else size
            sizes[index] = max(sizes[index], min(size, largest))
    return sizes, excess
