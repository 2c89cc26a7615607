"""The checks on the fields of an `Evidence`."""

from typing import Any

import numpy as np

from repairkit.counts import pooled_dof
from repairkit.model.bounds import Bounds
from repairkit.validation import check_choice, check_numbers, check_positive, check_type

COEFS = ("observational_coef", "experimental_coef", "reference")
VARIANCES = ("observational_variance", "experimental_variance")
DOFS = ("dof", "observational_dof", "observational_variance_dof", "experimental_variance_dof")
_COUNTS = ("m", "n", "k", "diagnostic_draws")
NUMBERS = (*COEFS, *VARIANCES, *DOFS, "observational_se", "experimental_se", *_COUNTS)
#: The fields that may differ between draws.
PER_DRAW = (*NUMBERS, "random_normals")
_FLAGS = ("adaptive", "simulated", "withholds_variances")
_OTHERS = (*_FLAGS, "bounds", "budget", "notes", "no_verdict_reason", "study")
_MAY_BE_ZERO = ("n", "k", "diagnostic_draws", *DOFS[1:])
_MAY_BE_INFINITE = ("dof", "observational_dof", "observational_se")


def check_fields(given: dict[str, Any]) -> dict[str, Any]:
    """Return the fields with the numbers as float64 copies, and the statistics in one shape."""
    if unknown := given.keys() - {*PER_DRAW, *_OTHERS}:
        raise ValueError(
            f"Evidence cannot set {', '.join(sorted(unknown))}; its fields are "
            f"{', '.join(NUMBERS + _OTHERS)}."
        )
    check_type("bounds", given.get("bounds", Bounds()), Bounds)
    for flag in _FLAGS:
        check_choice(flag, given.get(flag, False), (False, True))
    required = {"observational_coef": None, "experimental_coef": None}
    numbers = {
        name: _check_number(name, values)
        for name, values in (required | given).items()
        if name in NUMBERS
    }
    shapes = {name: values.shape for name, values in numbers.items() if values.ndim}
    if len(set(shapes.values())) > 1 or any(len(shape) > 1 for shape in shapes.values()):
        raise ValueError(f"Fields must be scalars or 1-D arrays of one length; got {shapes}.")
    _check_counts(numbers)
    for name in numbers.keys() & {*COEFS, *VARIANCES} if shapes else ():
        numbers[name] = np.broadcast_to(numbers[name], next(iter(shapes.values())))
    return given | {name: values[()] for name, values in numbers.items()}


def _check_number(name: str, values: Any) -> Any:
    if name in COEFS:
        return check_numbers(name, values)
    return check_positive(
        name, values, or_zero=name in _MAY_BE_ZERO, or_infinite=name in _MAY_BE_INFINITE
    )


def _check_counts(numbers: dict[str, Any]) -> None:
    """Refuse counts that leave a variance no degree of freedom."""
    if "k" in numbers and "dof" not in numbers:
        n, k = numbers["n"], numbers["k"]
        if np.any(pooled_dof(n, k) <= 0):
            raise ValueError(
                f"The experimental variance needs n >= 1 or k >= 2; got n={n.min():g}, "
                f"k={k.min():g}."
            )
    if "observational_variance_dof" not in numbers and np.any(numbers.get("m", 2) <= 1):
        raise ValueError(f"The observational variance needs m >= 2; got m={numbers['m'].min():g}.")


def check_one_data_set(fields: dict[str, Any]) -> dict[str, Any]:
    """Return fields that hold one number each, so that real arrays never pass for draws."""
    return {
        name: check_one_number(name, value) if name in NUMBERS and value is not None else value
        for name, value in fields.items()
    }


def check_one_number(name: str, value: Any) -> Any:
    """Return a number, or the only entry of an array."""
    entries = np.ravel(value)
    if len(entries) != 1:
        raise ValueError(
            f"{name} must be one number; got {len(entries):,}. For an estimate of each of "
            "several effects use VectorEvidence, and for a prediction for each row use "
            "assess_model or ModelRepair."
        )
    return entries[0]
