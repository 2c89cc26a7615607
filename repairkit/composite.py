"""Estimators made of parts, with defaults that nested parameters can reach."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from sklearn.base import clone

from repairkit.estimator import Estimator
from repairkit.validation import check_type


class Composite(Estimator):
    """Base class of estimators in which ``None`` stands for a default part.

    A subclass lists its parts in ``parts``, as ``name: (required type, default class)``.
    """

    parts: ClassVar[Mapping[str, tuple[type, type]]] = {}

    def default_part(self, name: str) -> Any:
        """Return a new part to stand for None."""
        return self.parts[name][1]()

    def part(self, name: str) -> Any:
        """Return a part as it was given, or a new default where none was."""
        given = getattr(self, name)
        if given is None:
            return self.default_part(name)
        check_type(name, given, self.parts[name][0])
        return given

    def clone_part(self, name: str) -> Any:
        """Return an unfitted copy of a part, or a new default where none was given."""
        part = self.part(name)
        return part if getattr(self, name) is None else clone(part)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params: dict[str, Any] = super().get_params(deep)
        for name in self.parts if deep else ():
            if params[name] is None:
                nested = self.part(name).get_params()
                params.update({f"{name}__{key}": value for key, value in nested.items()})
        return params

    def set_params(self, **params: Any) -> Self:
        super().set_params(**{key: value for key, value in params.items() if "__" not in key})
        nested = {key: value for key, value in params.items() if "__" in key}
        current = self.get_params() if nested else {}
        for key, value in nested.items():
            name = key.partition("__")[0]
            if name in self.parts and getattr(self, name) is None:
                # A default stays None, and so follows the other settings, until it is changed.
                if key in current and repr(value) == repr(current[key]):
                    continue
                setattr(self, name, self.default_part(name))
            super().set_params(**{key: value})
        return self
