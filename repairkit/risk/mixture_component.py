"""One proposal's share of every figure, from randomly shifted lattices."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from repairkit.risk.crowding import Bend, fit_bends
from repairkit.risk.integrand import Integrand
from repairkit.risk.lattice import normal_lattice, prime_at_most
from repairkit.risk.proposal import REPLICATES, Proposal
from repairkit.validation import Array, Values

#: A lattice rule's variance falls about as size**-RATE where a rule jumps: between 1.5 for a jump
#: across two axes and 2 for a jump along one.
RATE = 1.6
#: Points evaluated at once. With twice as many, fetching fresh memory doubles the cost of a point.
BATCH = 8192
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
    is_crowded, bends : bool, list of Bend
        Whether `crowd` has looked at its losses, and what came of that.
    """

    def __init__(self, integrand: Integrand, proposal: Proposal, mixture: list[Proposal]) -> None:
        self.integrand, self.proposal = integrand, proposal
        self.estimates = np.zeros((len(mixture[0].rows), REPLICATES))
        self._sums, self._mass = np.zeros(self.estimates.shape), np.zeros(REPLICATES)
        self.size, self.is_crowded = 0.0, False
        self.bends: list[Bend] = []
        self._overlapping = self._overlapping_in(mixture)

    def join(self, mixture: list[Proposal]) -> None:
        """Become part of another mixture, and start afresh if that changes what was measured."""
        overlapping = self._overlapping_in(mixture)
        changed = [row for other in {*overlapping} ^ {*self._overlapping} for row in other.rows]
        self._overlapping = overlapping
        if changed and self.estimates[changed].any():
            self.size = 0.0

    def _overlapping_in(self, mixture: list[Proposal]) -> list[Proposal]:
        own = self.proposal
        # The main proposal has no weight to speak of at a distant event, but long tails reach it.
        others = mixture[1:] if own.log_scale < _DISTANT and not own.has_long_tails else mixture
        return [at for at in others if at is not own and not {*at.rows}.isdisjoint(own.rows)]

    def batches(self, size: int, rng: np.random.Generator) -> Iterator["Batch"]:
        """Yield the points of one more lattice rule. `absorb` must take each batch in turn."""
        shifts, prime = rng.random((self.integrand.n_axes, REPLICATES)), prime_at_most(size)
        # Interleaved batches, so that each one spreads over the whole proposal.
        count = math.ceil(prime * REPLICATES / BATCH)
        for index in range(count):
            self._last_lattice = prime, shifts, index, count
            placed = self.proposal.place(normal_lattice(*self._last_lattice), self.bends)
            yield Batch(self, *placed, size if index == count - 1 else 0)

    def absorb(self, batch: "Batch", losses: Array, log_density: Array) -> None:
        """Add a batch's losses to the rule under way, and after its last batch to the estimates."""
        proposal, log_weights = self.proposal, batch.log_weights
        if self._overlapping:
            self._split(losses, batch.points)
        log_weights += log_density
        if not proposal.is_centred:
            np.minimum(log_weights - proposal.log_scale, _LARGEST_LOG_WEIGHT, out=log_weights)
        weights = np.exp(log_weights, out=log_weights).reshape(REPLICATES, -1)
        self._sums += np.vecdot(losses.reshape(len(losses), REPLICATES, -1), weights)
        if proposal.is_centred:
            self._mass += weights.sum(axis=1)
        self._last_losses = losses, weights
        if batch.ends_rule_of:
            self._average_in(batch.ends_rule_of)

    def largest_loss(self, row: int) -> float:
        """Return one figure's largest loss in the last batch."""
        return float(self._last_losses[0][row].max())

    def crowd(self, row: int) -> None:
        """Bend the next lattices towards one figure's losses, where that is worthwhile."""
        losses, weights = self._last_losses
        terms = losses[row] * weights.ravel()
        if terms.any():
            normals = normal_lattice(*self._last_lattice).reshape(self.integrand.n_axes, -1)
            self.is_crowded, self.bends = True, fit_bends(normals, terms)

    def _average_in(self, size: int) -> None:
        proposal = self.proposal
        if proposal.is_centred:
            # The weights must average 1, and dividing by their mean makes a constant loss exact.
            estimates = self._sums / self._mass
        else:
            estimates = np.zeros(self._sums.shape)
            estimates[proposal.rows] = self._sums[proposal.rows]
            estimates *= proposal.volumes() / prime_at_most(size)
        combined = (self.size**RATE + size**RATE) ** (1 / RATE)
        if self.size:
            weight = (size / combined) ** RATE
            estimates = weight * estimates + (1 - weight) * self.estimates
        self.estimates, self.size = estimates, combined
        self._sums[:] = self._mass[:] = 0

    def _split(self, losses: Array, points: Array) -> None:
        """Scale each loss down to this proposal's part of it."""
        rows = [
            at for at in self.proposal.rows if any(at in each.rows for each in self._overlapping)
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


class Batch(NamedTuple):
    """Points of one component, and minus their log density under its proposal.

    ``ends_rule_of`` is the size of the lattice rule that they complete, or 0 if more are to come.
    """

    component: Component
    points: Array
    log_weights: Array
    ends_rule_of: int
