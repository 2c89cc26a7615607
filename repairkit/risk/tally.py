"""The sum of a mixture's components."""

import math
from typing import NamedTuple

import numpy as np

from repairkit.risk.mixture_component import Component
from repairkit.risk.result import mean_and_error
from repairkit.validation import Array


class Tally(NamedTuple):
    """Every figure as it stands. Each row is in units of exp(``log_units``), 1 but for the tails.

    ``parts`` holds each component's replicates, and ``replicates`` their sum.
    """

    parts: Array
    replicates: Array
    log_units: list[float]
    means: list[float]
    errors: list[float]


def add_up(components: list[Component], tails: list[int]) -> Tally:
    """Bring the components' estimates to common units, and add them."""
    parts = np.array([each.estimates for each in components])
    log_units = [0.0] * parts.shape[1]
    if len(components) > 1:
        scales = [each.proposal.log_scale for each in components]
        factors = [[math.exp(scale)] * len(log_units) for scale in scales]
        for row in tails:
            seen = map(any, parts[:, row].tolist())
            unit = max((at for at, is_seen in zip(scales, seen, strict=True) if is_seen), default=0)
            log_units[row] = unit
            for factor, scale in zip(factors, scales, strict=True):
                factor[row] = math.exp(min(scale - unit, 0))
        parts *= np.array(factors)[:, :, None]
    replicates = parts.sum(axis=0)
    return Tally(parts, replicates, log_units, *mean_and_error(replicates))
