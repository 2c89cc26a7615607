"""Asking a user's model for its effects, and checking the answer."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from repairkit.validation import Array, check_numbers


def predict_effects(model: Any, X: Any, rows: int, name: str = "model") -> Array:
    """Return one finite effect for each row, from anything with ``predict`` or a function of X."""
    if hasattr(model, "classes_") and is_classifier(model):
        raise TypeError(
            f"{name} is a classifier, which predicts labels and not effects. Pass a function of X "
            "that returns the chance of the outcome when treated less the chance when not."
        )
    predict = getattr(model, "predict", model)
    if not callable(predict):
        hint = f" Pass {name}.effect." if hasattr(model, "effect") else ""
        raise TypeError(
            f"{name} must have a predict method or be a function of X; "
            f"got {type(model).__name__}.{hint}"
        )
    return check_effects(predict(X), rows, name)


def check_effects(effects: Any, rows: int, name: str) -> Array:
    """Return predictions as a flat array. A single column will do."""
    shape = np.shape(effects)
    if shape[:1] != (rows,) or np.prod(shape) != rows:
        raise ValueError(
            f"{name} must give one effect for each row of X, in shape ({rows},); got shape {shape}."
        )
    return check_numbers(f"The predictions of {name}", effects).ravel()
