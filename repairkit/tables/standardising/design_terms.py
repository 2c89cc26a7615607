"""The chances and the weights as covariates, which a fit with many levels needs.

A weighted mean of a few rows leans towards the unweighted one, and over many levels that adds up to
a bias. It comes only from what the outcome has in common with the weights.
"""

import numpy as np
from scipy import special

from repairkit.tables.reading import Sample
from repairkit.tables.reading.column import Column
from repairkit.tables.standardising.arms import as_drawn
from repairkit.tables.standardising.common_effect import row_weights
from repairkit.validation import Array

#: This many levels for each root of the units leave up to about a quarter of a standard error.
_HARMLESS_LEVELS = 0.25
#: Weights follow the arm if their means differ by this many standard errors.
_ARM_Z = 3.0


def design_covariates(
    sample: Sample, covariates: list[Column], whole: Sample
) -> tuple[dict[Column, Column], bool]:
    """Return the logits of the chances and the logs of the weights, where they are needed.

    Each comes on the sample's rows, and on those of the whole of which it is a part. The flag says
    that some weights remain for which no covariate can stand.
    """
    n_levels = sum(column.n_levels - 1 for column in covariates if column.labels)
    if not (sample.chances or sample.weights):
        return {}, False
    if n_levels <= _HARMLESS_LEVELS * as_drawn(sample).n_units ** 0.5:
        return {}, False
    own, other = _scaled(sample), _scaled(whole)
    # Weights that were made after the draw, as for attrition, are no covariate. Nor are those of
    # two arms among many, which hold their chances.
    is_pair = bool(whole.propensity and not sample.propensity)
    remain = "weights" in own and (is_pair or _follows_the_arm(own["weights"].values, sample))
    if remain:
        del own["weights"]
    added = {column: other[key] for key, column in own.items() if key in other}
    return added, remain and not (is_pair and added)


def _scaled(sample: Sample) -> dict[int | str, Column]:
    found: dict[int | str, Array] = {
        at: special.logit(column.values, dtype=float) for at, column in enumerate(sample.chances)
    }
    if sample.weights:
        found["weights"] = np.log(sample.weights.values, dtype=float)
    return {
        key: Column(sample.name, ("design", key), values)
        for key, values in found.items()
        if np.isfinite(values).all() and np.ptp(values)
    }


def _follows_the_arm(values: Array, sample: Sample) -> bool:
    weights = row_weights(sample)
    assert sample.randomised is not None
    assert weights is not None
    doses = sample.randomised.values
    values, doses = (at - np.average(at, weights=weights) for at in (values, doses))
    terms = weights * values * doses
    return bool(terms.sum() ** 2 > _ARM_Z**2 * (terms @ terms))
