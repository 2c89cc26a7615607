"""The base class of rules and pipelines."""

from typing import Any

from sklearn.base import BaseEstimator

#: By constructor, and not by class, since a notebook may replace one.
_PARAMETER_NAMES: dict[object, tuple[str, ...]] = {}


class Estimator(BaseEstimator):
    """A scikit-learn estimator that is quick to clone.

    scikit-learn reads the constructor's signature twice for each clone, which for one pipeline
    takes a quarter as long as a quick risk. So each is read once.
    """

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        if deep:
            return dict(super().get_params(deep))
        constructor = type(self).__init__
        if constructor not in _PARAMETER_NAMES:
            _PARAMETER_NAMES[constructor] = tuple(super().get_params(deep=False))
        return {name: getattr(self, name) for name in _PARAMETER_NAMES[constructor]}
