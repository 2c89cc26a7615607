"""The checks on the fields of a `VectorEvidence`."""

from typing import Any

import numpy as np
import pandas as pd

from repairkit.model.evidence_checks import COEFS
from repairkit.model.labelled import name_some
from repairkit.validation import Array, check_numbers, check_positive

#: Correlated errors need d² numbers and d³ steps, and so do features in their own number.
MOST_CORRELATED, MOST_FEATURES = 2_000, 100
#: A correlation matrix counts as singular within this much rounding. It may be more lopsided, as
#: one from single precision or a numerical Hessian is.
_ROUNDING, _MOST_ASYMMETRY = 1e-8, 1e-4

#: The fields with one number for each effect, which may differ between draws.
PER_EFFECT = (*COEFS, "observational_se", "experimental_se", "dof")
_OTHERS = (
    *("correlation", "importance", "features", "feature_names", "labels"),
    *("simulated", "notes", "no_verdict_reason", "study", "random_normals"),
)


def check_vector_fields(given: dict[str, Any]) -> dict[str, Any]:
    """Return the fields as float64 copies, each with a last axis of effects."""
    if unknown := given.keys() - {*PER_EFFECT, *_OTHERS}:
        raise ValueError(
            f"VectorEvidence cannot set {', '.join(sorted(unknown))}; its fields are "
            f"{', '.join(PER_EFFECT + _OTHERS)}."
        )
    required = dict.fromkeys(("observational_coef", "experimental_coef", "experimental_se"))
    numbers = {
        name: _check_number(name, values)
        for name, values in (required | {"observational_se": 0.0} | given).items()
        if name in PER_EFFECT
    }
    shapes = {name: values.shape for name, values in numbers.items() if values.ndim}
    shape = max(shapes.values(), key=len, default=())
    if not (0 < len(shape) <= 2 and shape[-1] and set(shapes.values()) <= {shape, shape[-1:]}):
        raise ValueError(f"Fields must have shape (effects,) or (draws, effects); got {shapes}.")
    size = shape[-1]
    for name, values in numbers.items():
        is_full = name in COEFS or values.ndim == len(shape)
        numbers[name] = np.broadcast_to(values, shape if is_full else size)
    labels = given.get("labels", range(size))
    labels = labels if isinstance(labels, pd.Index) else pd.Index(labels)
    if len(labels) != size or labels.has_duplicates:
        raise ValueError(
            f"labels must name each of {size:,} effects once; got {name_some(labels)}."
        )
    is_tested = _check_tested(numbers["experimental_se"])
    checked = given | numbers | {"labels": labels}
    if "importance" in given:
        checked["importance"] = _check_importance(given["importance"], is_tested)
    if "features" in given:
        checked["features"] = _check_features(given["features"], size)
    if "correlation" in given:
        checked["correlation"] = _check_correlation(given["correlation"], shape)
    return checked


def split_covariance(covariance: Array, is_tested: Any) -> tuple[Array, Array | None]:
    """Return the standard errors and the correlation, which is None for independent errors."""
    block = np.ix_(is_tested, is_tested)
    tested = check_numbers("experimental_cov", covariance[block])
    if np.any(tested.diagonal() <= 0):
        raise ValueError(
            "experimental_cov must be positive definite; it has a variance of "
            f"{tested.diagonal().min():g}."
        )
    se = np.full(len(covariance), np.inf)
    se[is_tested] = np.sqrt(tested.diagonal())
    if np.count_nonzero(tested) == len(tested):
        return se, None
    correlation = np.eye(len(covariance))
    correlation[block] = tested / np.outer(se[is_tested], se[is_tested])
    return se, correlation


def _check_number(name: str, values: Any) -> Array:
    if name in COEFS:
        return check_numbers(name, values)
    is_log = name == "observational_se"
    return check_positive(name, values, or_zero=is_log, or_infinite=not is_log)


def _check_tested(se: Array) -> Any:
    is_finite = np.isfinite(se).reshape(-1, se.shape[-1])
    if not is_finite.any():
        raise ValueError("No effect has an experimental estimate with a finite standard error.")
    if np.any(is_finite != is_finite[0]):
        raise ValueError("Every draw must test the same effects.")
    return is_finite[0]


def _check_importance(given: Any, is_tested: Any) -> Array:
    importance = check_positive("importance", given, or_zero=True)
    if importance.shape not in ((), is_tested.shape):
        raise ValueError(
            f"importance must hold one number for each of {len(is_tested):,} effects; got shape "
            f"{importance.shape}."
        )
    importance = np.broadcast_to(importance, is_tested.shape)
    if not importance[is_tested].any():
        raise ValueError("importance is 0 for every tested effect, so there is no gain to judge.")
    return np.asarray(importance / importance.sum())


def _check_features(given: Any, size: int) -> Array:
    features = check_numbers("features", given)
    if features.ndim not in (1, 2) or len(features) != size:
        raise ValueError(
            f"features must have a row for each of {size:,} effects; got shape {features.shape}."
        )
    features = features.reshape(size, -1)
    if features.shape[1] > MOST_FEATURES:
        raise ValueError(
            f"features may have {MOST_FEATURES} columns, counting one for each level of text; got "
            f"{features.shape[1]:,}."
        )
    return features


def _check_correlation(given: Any, shape: tuple[int, ...]) -> Array:
    size = shape[-1]
    if size > MOST_CORRELATED:
        raise ValueError(
            f"Correlated errors are limited to {MOST_CORRELATED:,} effects; got {size:,}."
        )
    matrix = check_numbers("correlation", given)
    if matrix.shape not in ((size, size), (*shape, size)):
        raise ValueError(f"correlation must have shape {(size, size)}; got {matrix.shape}.")
    if np.abs(matrix - matrix.mT).max() > _MOST_ASYMMETRY:
        raise ValueError("The covariance of the experiment's estimates must be symmetric.")
    if np.abs(np.linalg.diagonal(matrix) - 1).max() > _ROUNDING:
        raise ValueError("correlation must have ones on its diagonal.")
    matrix = (matrix + matrix.mT) / 2
    smallest = np.linalg.eigvalsh(matrix).min()
    if smallest < _ROUNDING:
        raise ValueError(
            "The covariance of the experiment's estimates must be positive definite; as a "
            f"correlation its smallest eigenvalue is {smallest:.3g}. One effect may be a sum of "
            "others, or there may be fewer clusters than effects."
        )
    return matrix
