"""The noise in a simulated adaptive experiment: independent, evenly spread, or none."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import special

from repairkit.policies.history import History
from repairkit.validation import Array

Indices = NDArray[np.intp]
#: The number of the channel whose draws are all energy and no score.
CHEAP = 1

#: The multiples of a quadratic irrational are evenly spread modulo 1. There is one for each
#: channel's score and one for its energy, and the diagnostics' score has the golden ratio.
_SCORE_STEPS = (math.sqrt(3), 0.0, (1 + math.sqrt(5)) / 2)
_ENERGY_STEPS = (math.sqrt(2), math.sqrt(13), math.sqrt(7))
#: A smaller block's energy is a small part of a variance, and not worth spreading evenly.
_LEAST_EVEN_DOF = 30


def chi_square(dof: Array, rng: np.random.Generator) -> Array:
    """Draw χ² variables, which are 0 where there is no degree of freedom."""
    return 2 * rng.standard_gamma(np.maximum(dof, 0) / 2)


class StepNoise:
    """Independent noise of unit variance. Channels are numbered as in `Counts`."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng

    def begin_step(self, history: History, paths: Indices) -> None:
        """Take note of the experiments that are about to draw."""

    def score(self, channel: int, size: int) -> Array:
        """Return a standard normal variable for each running experiment."""
        return self.rng.standard_normal(size)

    def energy(self, channel: int, dof: Array) -> Array:
        """Return a χ² variable for each running experiment."""
        return chi_square(dof, self.rng)


class NoNoise(StepNoise):
    """Every block is at its expected value, which gives a state's most typical experiment."""

    def score(self, channel: int, size: int) -> Array:
        return np.zeros(size)

    def energy(self, channel: int, dof: Array) -> Array:
        # The 1 stands for the score's share, without which single draws would show no variance.
        return dof + (channel != CHEAP)


class EvenNoise(StepNoise):
    """Noise that is spread evenly over experiments that are alike so far (array-RQMC).

    At each step the experiments of a group are ranked by M − ĉ, and take consecutive terms of a
    randomly shifted low-discrepancy sequence. Each experiment alone has exactly the law that
    independent noise gives it, but a mean over them varies far less.

    Parameters
    ----------
    rng : Generator
        The source of the shifts.
    groups : ndarray of int
        Each experiment's group, in ascending order. A group's members share one state.
    streams : ndarray of int
        Each group's stream. Different streams are independent, and groups in one share its shifts.
    unit : float
        The scale of a coefficient.
    """

    def __init__(
        self, rng: np.random.Generator, groups: Indices, streams: Indices, unit: float
    ) -> None:
        super().__init__(rng)
        # The shifts have their own generator, so that they are the same at any state.
        self._shift_rng = np.random.default_rng(rng.integers(2**63))
        self._groups, self._streams, self._unit = groups, streams, unit
        self._n_streams = int(streams.max()) + 1

    def begin_step(self, history: History, paths: Indices) -> None:
        groups = self._groups.take(paths)
        sizes = np.bincount(groups, minlength=len(self._streams))
        self._ranks = ranks = np.arange(float(len(paths))) - (sizes.cumsum() - sizes).take(groups)
        if history.step:
            shift = history.experimental_coef - history.observational_coef
            # The second term lies within ±1/2, so the groups keep their places.
            order = (groups + shift / (2 * (np.abs(shift) + self._unit))).argsort()
            self._ranks = np.empty_like(ranks)
            self._ranks[order] = ranks
        self._shifts = self._shift_rng.random((6, self._n_streams)).take(self._streams, axis=1)
        self._sizes = sizes

    def score(self, channel: int, size: int) -> Array:
        return self._normals(_SCORE_STEPS[channel], self._shifts[channel])

    def energy(self, channel: int, dof: Array) -> Array:
        if dof.max() < _LEAST_EVEN_DOF:
            return super().energy(channel, dof)
        # Marsaglia and Tsang's method, whose first try takes the even normals and nearly always
        # succeeds. An independent draw replaces a failure, which keeps the law exact.
        normals = self._normals(_ENERGY_STEPS[channel], self._shifts[3 + channel])
        scale = np.maximum(dof, 2) / 2 - 1 / 3
        excess = np.maximum(normals / np.sqrt(9 * scale), 1e-9 - 1)
        log_chance = 3 * scale * (np.log1p(excess) - excess * (1 - excess * (1 / 2 - excess / 3)))
        energy: Array = 2 * scale * (1 + excess) * (1 + excess) * (1 + excess)
        failed = (self.rng.standard_exponential(len(dof)) < -log_chance) | (dof < 2)
        failed |= excess <= 1e-9 - 1
        energy[failed] = super().energy(channel, dof[failed])
        return energy

    def _normals(self, step: float, shifts: Array) -> Array:
        uniform = self._ranks * (step % 1) + shifts.repeat(self._sizes)
        uniform -= np.floor(uniform)
        # Rounding can give exactly 0, whose quantile is infinite.
        normals: Array = special.ndtri(np.maximum(uniform, 1e-17))
        return normals
