"""The check on what a learner or an assessor returns."""

from typing import Any

import numpy as np

from repairkit.validation import Values


def check_shape(rule: object, method: str, output: Any, shape: tuple[int, ...]) -> Values:
    """Return a rule's output as float64, if it holds one number for each draw."""
    values = np.asarray(output)
    if values.dtype.kind not in "biuf":
        raise TypeError(f"{rule!r}.{method} must return real numbers; got {output!r:.80}.")
    if not shape and values.size == 1:
        values = values.reshape(())
    if values.shape != shape:
        raise ValueError(
            f"{rule!r}.{method} must return one value for each draw, with shape "
            f"{shape}; got shape {values.shape}."
        )
    return values.astype(float, copy=False)[()]


def check_finite(rule: object, method: str, values: Values) -> Values:
    """Return a rule's output, if it is finite."""
    finite = np.isfinite(values)
    if not finite.all():
        found = "NaN" if np.isnan(values).any() else "an infinite value"
        share = f" in {finite.size - finite.sum()} of {finite.size} draws" if finite.ndim else ""
        raise ValueError(f"{rule!r}.{method} must return finite numbers; got {found}{share}.")
    return values


def agree(one: Values, other: Values) -> bool:
    """Return whether two outputs are equal but for rounding."""
    if np.array_equal(one, other):
        return True
    scale = np.max(np.abs(other), where=np.isfinite(other), initial=0)
    return np.allclose(one, other, rtol=1e-7, atol=1e-12 * scale, equal_nan=True)
