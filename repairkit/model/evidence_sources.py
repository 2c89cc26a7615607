"""From raw channels and published summaries to the checked fields of an `Evidence`."""

from typing import Any

import numpy as np

from repairkit.model.bounds import Bounds
from repairkit.model.scenario import check_budget, pooled_dof
from repairkit.validation import Array, Values, check_choice, check_numbers, check_type

#: So many degrees of freedom that a t quantile is the normal one.
EXACT_DOF = 1e30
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


def counts_from_errors(
    observational_se: Values,
    experimental_se: Values,
    observational_variance: Values,
    experimental_variance: Values,
    variance_gap_se: Values,
    n: Values,
) -> dict[str, Values]:
    """Return the variances and effective counts that give two published standard errors."""
    observational_noise = check_positive("observational_se", observational_se) ** 2
    experimental_noise = check_positive("experimental_se", experimental_se) ** 2
    n = check_positive("n", n, or_zero=True)
    if np.any(n % 1):
        raise ValueError(f"n must be a whole number; got {n}.")
    tau_dof: Values
    variance_dof: Values
    if observational_variance is None and experimental_variance is None and variance_gap_se is None:
        # Each estimate counts as one draw, and there is no variance channel.
        tau, variance, tau_dof, variance_dof = observational_noise, experimental_noise, 0, 0
    else:
        tau = check_positive("observational_variance", observational_variance)
        variance = check_positive("experimental_variance", experimental_variance)
        tau_dof = tau / observational_noise - 1
        variance_dof = variance / experimental_noise + n - 1
        if variance_gap_se is not None:
            gap_noise = check_positive("variance_gap_se", variance_gap_se) ** 2
            tau_dof = variance_dof = 2 * (tau**2 + variance**2) / gap_noise
        elif np.any(np.minimum(tau_dof, variance_dof) < 1 - 1e-9):
            raise ValueError(
                "Each variance must be at least twice its squared standard error, or too few "
                f"samples stand behind it; got observational_variance={tau} and "
                f"experimental_variance={variance}."
            )
    return {
        "observational_variance": tau,
        "experimental_variance": variance,
        "m": tau / observational_noise,
        "n": n,
        "k": variance / experimental_noise,
        "observational_variance_dof": tau_dof,
        "experimental_variance_dof": variance_dof,
    }


def summarise_channels(observational: Any, cheap: Any, diagnostic: Any) -> dict[str, Values]:
    """Return the sufficient statistics of the three raw channels."""
    observational_x, observational_y = _check_pair("observational", observational)
    x, y = _check_pair("diagnostic", ([], []) if diagnostic is None else diagnostic)
    cheap_y = check_numbers("cheap", [] if cheap is None else cheap)
    if cheap_y.ndim != 1:
        raise ValueError(f"cheap must be a 1-D array of outcomes; got shape {cheap_y.shape}.")
    m, n, _ = check_budget(len(observational_y), len(cheap_y), len(y))
    if not observational_x.any():
        raise ValueError("observational x must have a dose other than 0; got only zeros.")
    observational_coef, observational_energy = _fit_through_origin(observational_x, observational_y)
    experimental_coef, energy = _fit_through_origin(x, y)
    dose_unit = observational_x @ observational_x / m
    dof = n + len(y) - int(x.any())
    return {
        "observational_coef": observational_coef,
        "observational_variance": observational_energy / (m - 1) / dose_unit,
        "experimental_coef": experimental_coef,
        "experimental_variance": (energy + cheap_y @ cheap_y) / dof / dose_unit,
        "m": m,
        "n": n,
        "k": x @ x / dose_unit,
        "dof": dof,
    }


def _check_pair(name: str, pair: Any) -> tuple[Array, Array]:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise TypeError(f"{name} must be a pair (x, y) of arrays; got {type(pair).__name__}.")
    x, y = check_numbers(f"{name} x", pair[0]), check_numbers(f"{name} y", pair[1])
    if y.ndim != 1 or x.shape != y.shape:
        raise ValueError(
            f"{name} x and y must be 1-D and of one length; got shapes {x.shape} and {y.shape}."
        )
    return x, y


def _fit_through_origin(x: Array, y: Array) -> tuple[float, float]:
    coef = float(x @ y / (x @ x)) if x.any() else 0.0
    residuals = y - coef * x
    return coef, float(residuals @ residuals)
