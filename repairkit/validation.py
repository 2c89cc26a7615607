"""Checks on arguments. Each error names the parameter, its value and what is allowed."""

import math
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
#: A float for one data set, or an array with one entry per draw. Rules serve both.
Values: TypeAlias = float | NDArray[np.floating[Any]]
#: The same for a condition.
Mask: TypeAlias = bool | np.bool_ | NDArray[np.bool_]
Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | np.random.SeedSequence | None

#: Past this, the standard error of a variance sinks into the rounding of a float64.
MAX_COUNT = 2**80


def _is_number(value: object) -> bool:
    return type(value) in (float, int) or (isinstance(value, Real) and not isinstance(value, bool))


def check_real(
    name: str,
    value: Any,
    *,
    above: float | None = None,
    at_least: float | None = None,
    below: float | None = None,
    at_most: float | None = None,
) -> float:
    """Return ``value`` as a float if it is a finite number within the limits."""
    if (
        _is_number(value)
        and math.isfinite(value)
        and (above is None or value > above)
        and (at_least is None or value >= at_least)
        and (below is None or value < below)
        and (at_most is None or value <= at_most)
    ):
        return float(value)
    limits = {">": above, ">=": at_least, "<": below, "<=": at_most}
    allowed = " and".join(f" {sign} {at:g}" for sign, at in limits.items() if at is not None)
    raise ValueError(f"{name} must be a finite number{allowed}; got {value!r}.")


def check_count(name: str, value: Any, *, at_least: int = 0) -> int:
    """Return ``value`` as a Python integer if it is a whole number, such as 64 or 1e15."""
    if _is_number(value) and at_least <= value <= MAX_COUNT and value == int(value):
        return int(value)
    raise ValueError(f"{name} must be a whole number from {at_least} to 2**80; got {value!r}.")


def check_level(level: Any) -> float:
    """Return a confidence level as a float."""
    return check_real("level", level, above=0, below=1)


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Refuse a value that is not among the choices."""
    if value not in tuple(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_type(name: str, value: Any, kind: type) -> None:
    """Refuse a value that is not an instance of ``kind``."""
    if not isinstance(value, kind):
        got = f"the class {value.__name__}" if isinstance(value, type) else type(value).__name__
        raise TypeError(f"{name} must be an instance of {kind.__name__}; got {got}.")


def check_named(name: str, given: Any, kind: Any) -> dict[str, Any]:
    """Return a dict from names to instances of ``kind``, which is empty for None."""
    if not isinstance(given, Mapping | None):
        raise TypeError(f"{name} must be a dict from names to {kind.__name__}s; got {given!r}.")
    for key, value in (given or {}).items():
        check_type(f"Each name in {name}", key, str)
        check_type(f"{name}[{key!r}]", value, kind)
    return dict(given or {})


def check_numbers(name: str, values: Any, *, or_infinite: bool = False) -> Array:
    """Return a float64 copy of ``values`` if they are all finite numbers."""
    given = np.asarray(values)
    if given.dtype.kind not in "biuf" and not all(map(_is_number, given.flat)):
        offender = next(value for value in given.ravel().tolist() if not _is_number(value))
        raise ValueError(f"{name} must hold numbers; got {offender!r}.")
    numbers = given.astype(float)
    bad = np.isnan(numbers) if or_infinite else ~np.isfinite(numbers)
    if bad.any():
        share = f" in {bad.sum()} of {bad.size} entries" if numbers.ndim else ""
        raise ValueError(f"{name} must be finite; got {numbers[bad][0]}{share}.")
    return numbers


def check_positive(
    name: str, values: Any, *, or_zero: bool = False, or_infinite: bool = False
) -> Array:
    """Return a float64 copy of ``values`` if they are all finite and positive."""
    numbers = check_numbers(name, values, or_infinite=or_infinite)
    if (numbers < 0 if or_zero else numbers <= 0).any():
        raise ValueError(f"{name} must be {'>=' if or_zero else '>'} 0; got {numbers.min():g}.")
    return numbers


def check_generator(random_state: Any) -> np.random.Generator:
    """Return a NumPy generator, without touching the global random state."""
    if isinstance(random_state, bool) or (
        _is_number(random_state) and not (random_state >= 0 and isinstance(random_state, Integral))
    ):
        raise ValueError(
            f"random_state must be None, an integer >= 0 or a Generator; got {random_state!r}."
        )
    if isinstance(random_state, np.random.RandomState):
        # NumPy 2.0's default_rng refuses one, and later versions cannot spawn from it.
        return np.random.default_rng(random_state.randint(2**32, size=4, dtype=np.uint32))
    return np.random.default_rng(random_state)
