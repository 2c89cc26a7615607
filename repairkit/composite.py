"""An estimator whose parts have defaults that nested parameters can reach."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator, clone

from repairkit.validation import check_type


class Composite(BaseEstimator):
    """Base class of estimators in which ``None`` stands for a default part.

    A subclass lists its parts in ``parts``, as ``name: (required type, default class)``.
    """

    parts: ClassVar[Mapping[str, tuple[type, type]]] = {}

    def clone_part(self, name: str) -> Any:
        """Return an unfitted copy of a part, or a new default where none was given."""
        kind, default = self.parts[name]
        given = getattr(self, name)
        if given is None:
            return default()
        check_type(name, given, kind)
        return clone(given)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params: dict[str, Any] = super().get_params(deep)
        for name in self.parts if deep else ():
            if params[name] is None:
                nested = self.clone_part(name).get_params()
                params.update({f"{name}__{key}": value for key, value in nested.items()})
        return params

    def set_params(self, **params: Any) -> Self:
        for name, (_, default) in self.parts.items():
            is_reached = any(key.startswith(f"{name}__") for key in params)
            if is_reached and params.get(name, getattr(self, name)) is None:
                params[name] = default()
        super().set_params(**params)
        return self
