"""A normal proposal for many axes, stretched along the few directions that drive the losses."""

import math
from dataclasses import dataclass

import numpy as np

from repairkit.validation import Array

#: No direction gets less variance than this, which keeps every weight bounded. A judgement.
_LEAST_VARIANCE = 1.1
#: A direction is stretched if its variance passes this share of the most that noise alone gives
#: (Marchenko and Pastur's edge). Stretching a little too much costs less than missing a direction.
_EDGE_SHARE = 0.8


@dataclass(frozen=True)
class FittedNormal:
    """A point is ``centre + axes @ normals``."""

    centre: Array
    axes: Array
    log_volume: float = 0.0

    def draw(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return points, and the log of the standard normal density over the proposal's."""
        normals = rng.standard_normal((size, len(self.centre))).T
        points = self.axes @ normals + self.centre[:, None]
        return points, (normals * normals - points * points).sum(axis=0) / 2 + self.log_volume


def fit_normal(points: Array, masses: Array) -> FittedNormal:
    """Return the normal law nearest to some weighted points, less what could be their noise."""
    shares = masses / masses.sum()
    noise = len(points) * (shares @ shares)
    centre = points @ shares
    centre *= max(1 - noise / (centre @ centre), 0)
    deviations = points - centre[:, None]
    variances, directions = np.linalg.eigh((deviations * shares) @ deviations.T)
    is_real = variances > _EDGE_SHARE * (1 + math.sqrt(noise)) ** 2
    variances = np.maximum(np.where(is_real, variances, np.median(variances)), _LEAST_VARIANCE)
    # The symmetric root moves each point least, so that pipelines with one seed stay paired.
    axes = (directions * np.sqrt(variances)) @ directions.T
    return FittedNormal(centre, axes, np.log(variances).sum() / 2)
