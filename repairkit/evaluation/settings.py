"""A pipeline configured with the values of a cell."""

from collections.abc import Callable, Hashable
from types import FunctionType
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from repairkit.composite import Composite, fresh_copy, parameters
from repairkit.inheritance import owner_of
from repairkit.learners import Learner
from repairkit.pipeline import RepairPipeline


def identity(value: Any, opaque: Callable[[Any], Hashable] | None = None) -> Hashable:
    """Return a key that two live values share only if they are interchangeable.

    An object that cannot tell its clone for an equal is only itself, unless ``opaque`` keys it.
    """
    if isinstance(value, BaseEstimator):
        return type(value), *(identity(each, opaque) for each in parameters(value).items())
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
    if opaque and not is_never_copied and owner_of("__eq__", type(value)) is object:
        return "object", opaque(value)
    return isinstance(value, bool), value


def configure(
    pipeline: RepairPipeline, params: dict[str, Any], eta: float | None
) -> tuple[RepairPipeline, dict[str, Any]]:
    """Return a copy that has the values of a cell, and those of ``params`` that it took."""
    configured = fresh_copy(pipeline)
    taken = {}
    # A whole part decides which nested parameters there are, so it goes first.
    for key in sorted(params, key=lambda key: key.count("__")):
        if key in configured.get_params():
            configured.set_params(**{key: fresh_copy(params[key])})
            taken[key] = params[key]
    for name in configured.parts:
        setattr(configured, name, configured.part(name))
    if eta is not None:
        for path, learner in allowance_holders(configured.learner).items():
            if f"{path}__eta" not in taken:
                learner.eta = eta
    return configured, taken


def allowance_holders(learner: Any, path: str = "learner") -> dict[str, Any]:
    """Return the outermost learners that have an ``eta``. Each decides what its own parts get."""
    params = parameters(learner)
    if "eta" in params:
        return {path: learner}
    holders = {}
    for name, value in params.items():
        if value is None and isinstance(learner, Composite) and name in learner.parts:
            value = learner.part(name)
            setattr(learner, name, value)
        members = enumerate(value) if isinstance(value, list | tuple) else [("", value)]
        for position, member in members:
            if isinstance(member, Learner):
                holders.update(allowance_holders(member, f"{path}__{name}{position}"))
    return holders
