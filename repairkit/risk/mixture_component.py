"""One proposal's share of every figure, from randomly shifted lattices."""

import math
from contextlib import nullcontext

import numpy as np

from repairkit.risk.integrand import Integrand
from repairkit.risk.lattice import normal_lattice, prime_at_most
from repairkit.risk.proposal import Proposal
from repairkit.validation import Array, Values

#: The fewest independent estimates whose spread is a steady error: Student's factor is then 1.2.
REPLICATES = 8
#: A lattice rule's variance falls about as size**-RATE where a rule jumps: between 1.5 for a jump
#: across two axes and 2 for a jump along one.
RATE = 1.6
#: Lattice points per batch. With all replicates, a batch still fits in the processor's cache.
_CHUNK = 2048
#: Each replicate has its own width. With one width, a jump along an axis leaves only two possible
#: estimates, and the replicates often agree by chance.
_STRETCH = np.linspace(-0.06, 0.06, REPLICATES)
#: The log density at about 7 standard deviations.
_DISTANT = -25.0
#: Keeps sums finite where an event reaches far likelier points than the one that was found.
_LARGEST_LOG_WEIGHT = 400.0


class Component:
    """The part of the integral that falls to one proposal of a mixture.

    Where proposals for one figure overlap, they split each point's loss by their squared
    densities, which is Veach's power heuristic.

    Attributes
    ----------
    estimates : ndarray of shape (figures, REPLICATES)
        Independent estimates, in units of exp(``proposal.log_scale``).
    size : float
        The size of one lattice that would be as precise as all those behind them.
    """

    def __init__(self, integrand: Integrand, proposal: Proposal, mixture: list[Proposal]) -> None:
        self.integrand, self.proposal = integrand, proposal
        self.estimates = np.zeros((len(mixture[0].rows), REPLICATES))
        self.size = 0.0
        self._overlapping = self._overlapping_in(mixture)

    def join(self, mixture: list[Proposal]) -> None:
        """Become part of another mixture, and start afresh if that changes what was measured."""
        overlapping = self._overlapping_in(mixture)
        changed = [row for other in {*overlapping} ^ {*self._overlapping} for row in other.rows]
        self._overlapping = overlapping
        if self.estimates[changed].any():
            self.size = 0.0

    def _overlapping_in(self, mixture: list[Proposal]) -> list[Proposal]:
        own = self.proposal
        # The main proposal has no weight to speak of at a distant event.
        others = mixture[1:] if own.log_scale < _DISTANT else mixture
        return [at for at in others if at is not own and not {*at.rows}.isdisjoint(own.rows)]

    def add_lattice(self, size: int, rng: np.random.Generator) -> None:
        """Average in one more lattice rule of about ``size`` points."""
        shifts = rng.random((self.integrand.n_axes, REPLICATES))
        # Far out, a rule may overflow on data that it would never meet.
        with nullcontext() if self.proposal.is_centred else np.errstate(all="ignore"):
            estimates = self._integrate(prime_at_most(size), shifts)
        combined = (self.size**RATE + size**RATE) ** (1 / RATE)
        if self.size:
            weight = (size / combined) ** RATE
            estimates = weight * estimates + (1 - weight) * self.estimates
        self.estimates, self.size = estimates, combined

    def spreads(self, row: int) -> Array:
        """Return the root mean square of each coordinate, weighted by a figure's loss."""
        points, losses, weights = self._last_batch
        weights = losses[row] * weights.ravel() + 1e-300
        spreads: Array = np.sqrt((points * points) @ weights / weights.sum())
        return spreads

    def _integrate(self, size: int, shifts: Array) -> Array:
        proposal = self.proposal
        stretch = 1 + proposal.is_wide[:, None] * _STRETCH
        sums, mass = np.zeros_like(self.estimates), np.zeros(REPLICATES)
        # Interleaved batches, so that each one spreads over the whole proposal.
        batches = math.ceil(size / _CHUNK)
        for batch in range(batches):
            normals = normal_lattice(size, shifts, batch, batches)
            points, log_weights = proposal.place(normals, stretch)
            losses, log_density = self.integrand(points)
            if not math.isfinite(losses.sum()):
                evidence = self.integrand.trial.policy.from_points(points)[0]
                self.integrand.settle_undefined(evidence, losses, log_density)
            if self._overlapping:
                self._split(losses, points)
            log_weights += log_density
            if not self.proposal.is_centred:
                np.minimum(log_weights - proposal.log_scale, _LARGEST_LOG_WEIGHT, out=log_weights)
            weights = np.exp(log_weights, out=log_weights).reshape(REPLICATES, -1)
            sums += np.vecdot(losses.reshape(len(losses), REPLICATES, -1), weights)
            mass += weights.sum(axis=1)
        self._last_batch = points, losses, weights
        if self.proposal.is_centred:
            # The weights must average 1, and dividing by their mean makes a constant loss exact.
            return sums / mass
        served = np.zeros_like(sums)
        volumes = stretch.prod(axis=0) * math.exp(proposal.log_volume)
        served[proposal.rows] = sums[proposal.rows] * (volumes / size)
        return served

    def _split(self, losses: Array, points: Array) -> None:
        """Scale each loss down to this proposal's part of it."""
        rows = [
            row for row in self.proposal.rows if any(row in at.rows for at in self._overlapping)
        ]
        # A rare event's loss is 0 at most points, which leaves nothing to split there.
        columns = np.flatnonzero(losses[rows].any(axis=0))
        if not len(columns):
            return
        points = points.take(columns, axis=1)
        own = self.proposal.rough_log_density(points)
        totals: dict[int, Values] = dict.fromkeys(rows, 1.0)
        for other in self._overlapping:
            log_ratio = 2 * (other.rough_log_density(points) - own)
            # Bounded, because exp is slow where it underflows.
            ratio = np.exp(np.minimum(np.maximum(log_ratio, -99.0), 699.0))
            for row in totals.keys() & other.rows:
                totals[row] = totals[row] + ratio
        for row, total in totals.items():
            losses[row][columns] /= total
