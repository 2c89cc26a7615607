"""Rank-1 lattice rules, built component by component (Nuyens and Cools, 2006)."""

import math
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import special

from repairkit.validation import Array

#: Each axis counts for this share of the one before, down to a floor, since policies put the axes
#: that matter first. Both are judgements, and `benchmarks.risk` shows their cost.
_DECAY, _LEAST_WEIGHT = 0.3, 0.03


def _prime_factors(number: int) -> set[int]:
    for divisor in range(2, math.isqrt(number) + 1):
        if number % divisor == 0:
            return {divisor} | _prime_factors(number // divisor)
    return {number}


@lru_cache(maxsize=256)
def prime_at_most(limit: int) -> int:
    """Return the largest prime that does not exceed ``limit``."""
    return next(size for size in range(limit, 1, -1) if _prime_factors(size) == {size})


def _powers_of_a_primitive_root(prime: int) -> Array:
    cofactors = [(prime - 1) // factor for factor in _prime_factors(prime - 1)]
    root = next(g for g in range(2, prime) if all(pow(g, e, prime) != 1 for e in cofactors))
    powers = np.ones(1, dtype=np.int64)
    while len(powers) < prime - 1:
        powers = np.concatenate([powers, powers * pow(root, len(powers), prime) % prime])
    return powers[: prime - 1].astype(float)


@lru_cache(maxsize=256)
def generating_vector(prime: int, n_axes: int) -> Array:
    """Return the lattice's first point. Its multiples, modulo 1, are the other points."""
    powers = _powers_of_a_primitive_root(prime) / prime
    kernel = 2 * math.pi**2 * (powers * (powers - 1) + 1 / 6)
    spectrum = np.fft.rfft(kernel)
    product, vector, exponent = np.ones(prime - 1), [], 0
    for axis in range(n_axes):
        if axis:
            # Indexed by powers of the root, the errors of all candidates are one correlation.
            errors = np.fft.irfft(spectrum * np.fft.rfft(product).conj(), prime - 1)
            # Candidates tie by symmetry, and rounding must not pick another on another machine.
            exponent = int(np.argmax(errors <= errors.min() + 1e-11 * prime))
        vector.append(powers[exponent])
        product *= 1 + max(_DECAY ** (axis + 1), _LEAST_WEIGHT) * np.roll(kernel, -exponent)
    return np.array(vector)


@cache
def _normal_quantiles(cells: int) -> Array:
    quantiles: Array = special.ndtri((np.arange(cells) + 0.5) / cells)
    return quantiles


@lru_cache(maxsize=64)
def _unshifted(size: int, n_axes: int, start: int, step: int, cells: int) -> NDArray[np.intp]:
    steps = (generating_vector(size, n_axes) * cells)[:, None] * np.arange(start, size, step)
    return steps.astype(np.intp)[:, None, :]


def normal_lattice(size: int, shifts: Array, start: int = 0, step: int = 1) -> Array:
    """Return the points of shifted lattices, mapped to standard normals.

    Parameters
    ----------
    size : int
        The prime number of points in the lattice.
    shifts : ndarray of shape (n_axes, replicates)
        Uniform on [0, 1).
    start, step : int
        Take every ``step``-th point, from ``start`` on.

    Returns
    -------
    ndarray of shape (n_axes, replicates, points)
    """
    # Looking quantiles up is several times faster than computing them. The table has at least
    # two cells for each point.
    cells = 2**16 if size <= 2**15 else 2**20
    offsets = (shifts * cells).astype(np.intp)[:, :, None]
    indices = _unshifted(size, len(shifts), start, step, cells) + offsets
    indices &= cells - 1
    return _normal_quantiles(cells).take(indices, mode="clip")


@lru_cache(maxsize=16)
def fixed_cloud(size: int, n_axes: int) -> Array:
    """Return evenly spread standard normal points, one in each column, and always the same."""
    return normal_lattice(size, np.arange(1.0, n_axes + 1, dtype=float)[:, None] * 0.618 % 1)[:, 0]
