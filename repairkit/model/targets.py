"""What an assessor may try to report."""

from collections.abc import Callable
from inspect import signature
from types import SimpleNamespace
from typing import TypeAlias

import numpy as np

from repairkit.model.evidence import Evidence
from repairkit.validation import Values

#: One of the names below, or a function as `function_value` describes.
Target: TypeAlias = str | Callable[..., Values]
SQUARED_TARGETS = ("gain", "potential", "population", "learned_loss")
STRENGTH_TARGETS = ("residual_strength", "total_strength")
TARGETS = SQUARED_TARGETS + STRENGTH_TARGETS


def gain(theta: Values, reference: Values, coef: Values) -> Values:
    """Return G = (θ−b)² − (θ−a)², in the form that is linear in θ and does not cancel."""
    return (coef - reference) * ((theta - coef) + (theta - reference))


def target_name(target: Target) -> str:
    """Return a target's name. That of a function is never mistaken for one of ours."""
    name = str(getattr(target, "__name__", type(target).__name__) if callable(target) else target)
    return f"{name}()" if callable(target) and name in TARGETS else name


def function_value(
    target: Callable[..., Values], state: object, evidence: Evidence, coef: Values
) -> Values:
    """Call a user's target, whose arguments are named.

    They may be ``coef``, ``reference``, ``theta`` or another attribute of the scenario. With many
    effects it gives a value for each, and those are averaged.
    """
    given = {"coef": coef, "reference": evidence.reference}
    arguments = {}
    for name, argument in signature(target).parameters.items():
        if name in given or hasattr(state, name):
            value = given[name] if name in given else getattr(state, name)
            arguments[name] = np.asarray(value) if isinstance(value, tuple) else value
        elif argument.default is argument.empty:
            raise ValueError(
                f"The target {target_name(target)} takes {name!r}, which is not known here. A "
                f"target may take coef, reference and theta. One that takes another attribute of "
                f"the scenario needs an assessor of your own, in a simulation."
            )
    return evidence.average(np.broadcast_to(target(**arguments), evidence.coef_shape))


def plug_in_value(target: Target, evidence: Evidence, coef: Values, power: float = 2) -> Values:
    """Return a target with M in place of θ and ĉ in place of c. ``power`` is a strength's."""
    if callable(target):
        return function_value(
            target, SimpleNamespace(theta=evidence.experimental_coef), evidence, coef
        )
    if target == "gain":
        return evidence.average(gain(evidence.experimental_coef, evidence.reference, coef))
    origins = {"potential": evidence.reference, "learned_loss": coef, "total_strength": 0.0}
    distance = evidence.experimental_coef - origins.get(target, evidence.observational_coef)
    return evidence.average(
        np.abs(distance) ** power if target in STRENGTH_TARGETS else distance**2
    )


def fallback_value(target: Target, evidence: Evidence, coef: Values, power: float = 2) -> Values:
    """Return what is reported when no better estimate applies: the plug-in value.

    That would call a = M free of error, so the learned loss also gets the variance of M.
    """
    value = plug_in_value(target, evidence, coef, power)
    if target == "learned_loss":
        return value + evidence.average(evidence.experimental_se**2)
    return value
