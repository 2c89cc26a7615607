"""The noise that unlikely assignments add, in an experiment that happened to draw few of them."""

import numpy as np

from repairkit.tables.reading import Sample

#: An assignment so unlikely that it would stand for over this share of the rows counts as that.
#: In simulations with logits spread by 1.5 and 2, a tenth covered 91% at worst, and a third 94%.
_LARGEST_SHARE = 1 / 3
#: A smaller shortfall in the variance than this is ordinary chance.
_ORDINARY = 1.1


def unseen_weights(sample: Sample) -> float:
    """Return the factor by which a standard error falls short of what the propensities imply.

    Rows in an unlikely arm get large weights. A sample that drew none of them looks precise and
    is off, but the chances of all its rows show how unequal the weights should have been.
    """
    if not (sample.propensity and sample.randomised):
        return 1.0
    is_treated = sample.randomised.values == sample.randomised.ends[1]
    treated_chances = sample.propensity.values.astype(float, copy=False)
    weights = sample.weights.values.astype(float) if sample.weights else np.ones(sample.n_rows)
    weights /= weights.sum()
    expected = drawn = 0.0
    for in_arm, chances in ((is_treated, treated_chances), (~is_treated, 1 - treated_chances)):
        inverses = np.minimum(1 / chances, _LARGEST_SHARE * sample.n_rows)
        expected += (weights * weights) @ inverses * chances.sum() / np.count_nonzero(in_arm)
        own = weights * in_arm / chances
        drawn += own @ own / own.sum() ** 2
    return float(expected / drawn) ** 0.5 if expected > _ORDINARY * drawn else 1.0
