"""A pipeline configured with the values of a cell."""

from collections.abc import Callable, Hashable
from types import FunctionType
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone

from repairkit.learners.allowance import give_allowance
from repairkit.pipeline import RepairPipeline


def identity(value: Any, opaque: Callable[[Any], Hashable] | None = None) -> Hashable:
    """Return a key that two live values share only if they are interchangeable.

    An object that cannot tell its clone for an equal is only itself, unless ``opaque`` keys it.
    """
    if isinstance(value, BaseEstimator):
        return type(value), *(
            identity(each, opaque) for each in value.get_params(deep=False).items()
        )
    if isinstance(value, list | tuple | dict):
        members = value.items() if isinstance(value, dict) else value
        return type(value), *(identity(each, opaque) for each in members)
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    try:
        hash(value)
    except TypeError:
        return "object", (opaque or id)(value)
    is_never_copied = value is None or isinstance(value, FunctionType | type)
    if opaque and not is_never_copied and type(value).__eq__ is object.__eq__:
        return "object", opaque(value)
    return isinstance(value, bool), value


def configure(
    pipeline: RepairPipeline, params: dict[str, Any], eta: float | None
) -> tuple[RepairPipeline, dict[str, Any]]:
    """Return a copy that has the values of a cell, and those of ``params`` that it took."""
    configured = clone(pipeline)
    taken = {}
    # A whole part decides which nested parameters there are, so it goes first.
    for key in sorted(params, key=lambda key: key.count("__")):
        if key in configured.get_params():
            configured.set_params(**{key: clone(params[key], safe=False)})
            taken[key] = params[key]
    for name in configured.parts:
        setattr(configured, name, configured.part(name))
    if eta is not None:
        give_allowance(configured.learner, eta)
        configured.set_params(**{key: taken[key] for key in taken if key.endswith("__eta")})
    return configured, taken
