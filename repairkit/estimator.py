"""The base class of rules and pipelines."""

from typing import Any

from sklearn.base import BaseEstimator

_PARAMETER_NAMES: dict[type, tuple[str, ...]] = {}


class Estimator(BaseEstimator):
    """A scikit-learn estimator that is quick to clone.

    scikit-learn reads the constructor's signature twice for each clone, which for one pipeline
    takes a quarter as long as a quick risk. Our own signatures never change, so they are read once.
    """

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        kind = type(self)
        if deep or not kind.__module__.startswith("repairkit."):
            return dict(super().get_params(deep))
        if kind not in _PARAMETER_NAMES:
            _PARAMETER_NAMES[kind] = tuple(super().get_params(deep=False))
        return {name: getattr(self, name) for name in _PARAMETER_NAMES[kind]}
