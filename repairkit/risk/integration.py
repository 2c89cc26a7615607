"""Risks as integrals, by randomly shifted lattice rules on a mixture of proposals."""

import math

import numpy as np

from repairkit.risk.event_shape import fit_proposal
from repairkit.risk.integrand import Integrand
from repairkit.risk.lattice import lattice_points, prime_at_most
from repairkit.risk.proposal import Proposal, logistic
from repairkit.risk.ray_search import find_events
from repairkit.risk.result import Risk, standard_error, summarise
from repairkit.risk.trial import ASSESSMENT, WRONG_SIGN, Trial
from repairkit.validation import Array

REPLICATES = 8
_FIRST_SIZE, _FIRST_RARE_SIZE, _LARGEST_SIZE = 512, 64, 2**22
#: Lattice points per batch. With all replicates, a batch's arrays stay in the processor's cache.
_CHUNK = 1024
#: Logistic scales of the main proposal. Losses vary most along the leading axes.
_SCALES = (1.0, 0.8, 0.7, 0.65)
#: An event further out than this shares no points with the main proposal.
_APART = 20.0
_TAIL_TOLERANCE, _LARGEST_TAIL_SIZE = 10, 512


def integrate_risk(trial: Trial, rtol: float, max_draws: int, rng: np.random.Generator) -> Risk:
    """Find the rare events, then enlarge lattices until both MSEs reach ``rtol``."""
    integrand = Integrand(trial)
    n_axes, n_rows = integrand.n_axes, len(trial.names)
    scales = (_SCALES + _SCALES[-1:] * n_axes)[:n_axes]
    main = Proposal(np.zeros(n_axes), np.diag(scales), list(range(n_rows)))
    mixture = [main, *_rare_proposals(integrand, rtol)]
    parts = np.zeros((len(mixture), n_rows, REPLICATES))
    sizes = [0] * len(mixture)
    wanted = {0: _FIRST_SIZE} | dict.fromkeys(range(1, len(mixture)), _FIRST_RARE_SIZE)
    while wanted := _affordable(wanted, sizes, max_draws - integrand.evaluations):
        for index, size in wanted.items():
            sizes[index] = size
            shifts = rng.random((n_axes, REPLICATES, 1))
            parts[index] = _lattice_rule(integrand, mixture, index, prime_at_most(size), shifts)
        scaled, log_scale = _in_common_units(parts, mixture)
        wanted, converged = _next_sizes(scaled, sizes, rtol)
    return summarise(trial.names, scaled.sum(axis=0), log_scale, integrand.evaluations, converged)


def _rare_proposals(integrand: Integrand, rtol: float) -> list[Proposal]:
    with np.errstate(all="ignore"):
        return [fit_proposal(integrand, e) for e in find_events(integrand, rtol, math.inf)]


def _affordable(wanted: dict[int, int], sizes: list[int], draws: int) -> dict[int, int]:
    """Halve the wanted lattices until they fit in ``draws``, and keep those that still grow."""
    while sum(wanted.values()) * REPLICATES > draws and max(wanted.values(), default=0) > 8:
        wanted = {index: max(size // 2, 8) for index, size in wanted.items()}
    return {index: size for index, size in wanted.items() if size > sizes[index]}


def _in_common_units(parts: Array, mixture: list[Proposal]) -> tuple[Array, float]:
    """Return the parts as plain numbers, but the wrong-sign MSE in units of exp(log scale)."""
    if len(mixture) == 1:
        return parts, 0.0
    log_scales = [proposal.log_scale for proposal in mixture]
    is_seen = parts[:, WRONG_SIGN].any(axis=1).tolist()
    unit = max((at for at, seen in zip(log_scales, is_seen, strict=True) if seen), default=0.0)
    scaled = parts.copy()
    for index, at in enumerate(log_scales):
        scaled[index] *= math.exp(at)
        scaled[index, WRONG_SIGN] = parts[index, WRONG_SIGN] * math.exp(min(at - unit, 0))
    return scaled, unit


def _next_sizes(parts: Array, sizes: list[int], rtol: float) -> tuple[dict[int, int], bool]:
    """Return the lattices that must grow, and whether both MSEs are precise enough."""
    rows = parts[:, : WRONG_SIGN + 1]
    total = rows.sum(axis=0)
    allowed = np.maximum(total.sum(axis=1) * (rtol / REPLICATES), 1e-300)
    excess = (standard_error(total) / allowed).tolist()
    converged = max(excess[: ASSESSMENT + 1]) <= 1
    wanted = {}
    if not converged or excess[WRONG_SIGN] > _TAIL_TOLERANCE:
        for index, shares in enumerate((standard_error(rows) / allowed).tolist()):
            factor = 0.0 if converged else max(shares[: ASSESSMENT + 1]) * len(sizes) ** 0.5
            if index and sizes[index] < _LARGEST_TAIL_SIZE:
                factor = max(factor, min(shares[WRONG_SIGN] / _TAIL_TOLERANCE, 3))
            if factor > 0.7 and (factor > 1 or not converged):
                # Errors fall about as size**-0.8 where a rule jumps, and faster where it does not.
                doublings = min(max(1, math.ceil(math.log2(factor) / 0.8)), 4)
                wanted[index] = min(sizes[index] << doublings, _LARGEST_SIZE)
    return wanted, converged


def _lattice_rule(
    integrand: Integrand, mixture: list[Proposal], index: int, size: int, shifts: Array
) -> Array:
    """Return one proposal's share of each figure in each replicate, in units of its scale."""
    own = mixture[index]
    n_axes, n_rows = integrand.n_axes, len(mixture[0].rows)
    rivals = [
        other
        for other in mixture
        if other is not own and abs(other.log_scale - own.log_scale) < _APART**2 / 2
    ]
    sums, mass = np.zeros((n_rows, REPLICATES)), np.zeros(REPLICATES)
    for start in range(0, size, _CHUNK):
        uniforms = lattice_points(size, n_axes, start, min(start + _CHUNK, size))[:, None] + shifts
        uniforms -= np.floor(uniforms)
        standard, density = logistic(uniforms.reshape(n_axes, -1))
        points = own.place(standard)
        losses, log_density = integrand(points)
        if not math.isfinite(losses.sum()):
            integrand.settle_undefined(points, losses, log_density)
        log_density -= own.log_scale
        weights = np.exp(np.minimum(log_density, 600.0, out=log_density), out=log_density)
        weights /= density
        if rivals:
            _share(losses, points, density / own.volume, rivals)
        weights = weights.reshape(REPLICATES, -1, 1)
        sums += (losses.reshape(n_rows, REPLICATES, -1).swapaxes(0, 1) @ weights)[:, :, 0].T
        mass += weights.sum(axis=(1, 2))
    if index == 0:
        # The weights must average 1. Dividing by their mean makes a constant loss exact.
        return sums / mass
    sums[[row for row in range(n_rows) if row not in own.rows]] = 0.0
    return sums * (own.volume / (size * math.tau ** (n_axes / 2)))


def _share(losses: Array, points: Array, density: Array, rivals: list[Proposal]) -> None:
    """Split each point's loss among the proposals that serve its figure, by their densities."""
    totals: dict[int, Array] = {}
    for rival in rivals:
        rival_density = rival.density(points)
        for row in rival.rows:
            totals[row] = totals.get(row, density) + rival_density
    for row, total in totals.items():
        losses[row] *= density / total
