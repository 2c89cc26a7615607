"""Rank-1 lattice rules, built component by component (Nuyens and Cools, 2006)."""

import math
from functools import lru_cache

import numpy as np

from repairkit.validation import Array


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


@lru_cache(maxsize=64)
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
        product *= 1 + max(0.3 ** (axis + 1), 0.03) * np.roll(kernel, -exponent)
    return np.array(vector)


def lattice_points(size: int, n_axes: int, start: int = 0, stop: int | None = None) -> Array:
    """Return points ``start`` to ``stop`` of the lattice of prime ``size``, one row per axis."""
    points = generating_vector(size, n_axes)[:, None] * np.arange(start, stop or size)
    points -= np.floor(points)
    return points
