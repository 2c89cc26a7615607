"""The checks on the fields of an `Evidence`."""

from typing import Any

import numpy as np

from repairkit.counts import pooled_dof
from repairkit.model.bounds import Bounds
from repairkit.validation import Array, check_choice, check_numbers, check_type

DOFS = ("dof", "observational_dof", "observational_variance_dof", "experimental_variance_dof")
_STATISTICS = (
    "observational_coef",
    "observational_variance",
    "experimental_coef",
    "experimental_variance",
    "reference",
)
_POSITIVE = ("observational_variance", "experimental_variance", "m", "dof")


def check_positive(name: str, values: Any, *, or_zero: bool = False) -> Array:
    """Return finite, positive values as a float64 array."""
    numbers = check_numbers(name, values)
    if (numbers < 0 if or_zero else numbers <= 0).any():
        raise ValueError(f"{name} must be {'>=' if or_zero else '>'} 0; got {numbers.min():g}.")
    return numbers


def check_fields(given: dict[str, Any]) -> dict[str, Any]:
    """Return the constructor's arguments as float64 copies, with the statistics in one shape."""
    check_type("bounds", given["bounds"], Bounds)
    check_choice("adaptive", given["adaptive"], (False, True))
    check_choice("simulated", given["simulated"], (None, False, True))
    numbers = {}
    for name in (*_STATISTICS, "m", "n", "k", *DOFS):
        if given[name] is None and name in ("reference", *DOFS):
            continue
        if name in _STATISTICS and name not in _POSITIVE:
            numbers[name] = check_numbers(name, given[name])
        else:
            numbers[name] = check_positive(name, given[name], or_zero=name not in _POSITIVE)
    shapes = {name: values.shape for name, values in numbers.items() if values.ndim}
    if len(set(shapes.values())) > 1 or any(len(shape) > 1 for shape in shapes.values()):
        raise ValueError(f"Fields must be scalars or 1-D arrays of one length; got {shapes}.")
    n, k, m = numbers["n"], numbers["k"], numbers["m"]
    if "dof" not in numbers and np.any(pooled_dof(n, k) <= 0):
        raise ValueError(
            f"The experimental variance needs n >= 1 or k >= 2; got n={n.min():g}, k={k.min():g}."
        )
    if "observational_variance_dof" not in numbers and np.any(m <= 1):
        raise ValueError(f"The observational variance needs m >= 2; got m={m.min():g}.")
    for name in numbers.keys() & _STATISTICS if shapes else ():
        numbers[name] = np.broadcast_to(numbers[name], next(iter(shapes.values())))
    return given | {name: values[()] for name, values in numbers.items()}
