"""Estimators made of parts: defaults that nested parameters can reach, and quick clones."""

import inspect
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator, clone

from repairkit.validation import check_type


class Composite(BaseEstimator):
    """Base class of estimators in which ``None`` stands for a default part.

    A subclass lists its parts in ``parts``, as ``name: (required type, default class)``.
    """

    parts: ClassVar[Mapping[str, tuple[type, type]]] = {}

    def part(self, name: str) -> Any:
        """Return a part as it was given, or a new default where none was."""
        kind, default = self.parts[name]
        given = getattr(self, name)
        if given is None:
            return default()
        check_type(name, given, kind)
        return given

    def clone_part(self, name: str) -> Any:
        """Return an unfitted copy of a part, or a new default where none was given."""
        part = self.part(name)
        return part if getattr(self, name) is None else fresh_copy(part)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params: dict[str, Any] = super().get_params(deep)
        for name in self.parts if deep else ():
            if params[name] is None:
                nested = self.part(name).get_params()
                params.update({f"{name}__{key}": value for key, value in nested.items()})
        return params

    def set_params(self, **params: Any) -> Self:
        for name, (_, default) in self.parts.items():
            is_reached = any(key.startswith(f"{name}__") for key in params)
            if is_reached and params.get(name, getattr(self, name)) is None:
                params[name] = default()
        super().set_params(**params)
        return self


@lru_cache(maxsize=1024)
def _parameter_names(kind: Any) -> tuple[str, ...] | None:
    """Return the constructor's arguments, or None if the class lists or clones them its own way."""
    if (
        getattr(kind, "get_params", None) not in (BaseEstimator.get_params, Composite.get_params)
        or kind.__sklearn_clone__ is not BaseEstimator.__sklearn_clone__
    ):
        return None
    arguments = list(inspect.signature(kind.__init__).parameters.values())[1:]
    return tuple(
        each.name for each in arguments if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    )


def parameters(estimator: Any) -> dict[str, Any]:
    """Return ``get_params(deep=False)``, without reading the signature at every call."""
    names = _parameter_names(estimator.__class__)
    if names is None:
        return dict(estimator.get_params(deep=False))
    return {name: getattr(estimator, name) for name in names}


def fresh_copy(value: Any) -> Any:
    """Return what scikit-learn's ``clone`` does, at a cost that a 1 ms risk does not feel."""
    if value is None or type(value) in (float, int, bool, str):
        return value
    names = _parameter_names(value.__class__)
    if names is None:
        return clone(value, safe=False)
    given = {name: fresh_copy(getattr(value, name)) for name in names}
    copied = type(value)(**given)
    for name in names:
        if getattr(copied, name) is not given[name]:
            # The constructor changed an argument, and scikit-learn has the error for that.
            return clone(value)
    return copied
