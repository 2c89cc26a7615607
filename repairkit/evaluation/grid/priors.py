"""Priors on a scenario's fields: scipy's frozen distributions, and those like ``stats.Normal``."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from scipy import stats

from repairkit.validation import Array

#: A distribution for each of some fields. They are independent.
Prior: TypeAlias = Mapping[str, Any]
#: A prior is used out to these quantiles. Any nearer to 0 or 1 round to an infinite state.
EDGE = 1e-15


def is_distribution(value: object) -> bool:
    """Return whether a value is a distribution of either kind. Their classes are not public."""
    return _is_frozen(value) or (hasattr(value, "icdf") and not isinstance(value, type))


def quantiles(distribution: Any, chances: Array | list[float]) -> list[float]:
    """Return the values below which a distribution holds these chances."""
    inverse = distribution.ppf if _is_frozen(distribution) else distribution.icdf
    if np.ndim(distribution.support()[0]):
        raise ValueError(f"A prior must be on one number; got {spelt_out(distribution)}.")
    values: list[float] = np.asarray(inverse(chances), float).tolist()
    return values


def spelt_out(distribution: Any) -> str:
    """Return a distribution's name and parameters. The frozen ones all print alike."""
    if not _is_frozen(distribution):
        return str(distribution)
    keywords = (f"{key}={value}" for key, value in distribution.kwds.items())
    return f"{distribution.dist.name}({', '.join([*map(str, distribution.args), *keywords])})"


def _is_frozen(value: object) -> bool:
    return isinstance(getattr(value, "dist", None), (stats.rv_continuous, stats.rv_discrete))
