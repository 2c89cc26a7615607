"""Whether a log's mix is a population's, in columns that its regression does not hold."""

from collections.abc import Hashable

import numpy as np
from scipy import special

from repairkit.tables.reading import Sample
from repairkit.tables.reading.column import Column
from repairkit.tables.standardising.cells import in_bands, in_levels
from repairkit.tables.standardising.covariates import value_codes
from repairkit.tables.standardising.population import Population

#: How often two like tables are taken to differ. At a stricter rate, the differences that pass
#: are large enough to be called confounding.
_FALSE_ALARM_RATE = 0.05
#: Numbers are compared value by value if they have so few, and else in so many bands.
_FEW_VALUES, _BANDS = 60, 4


def differing_traits(log: Sample, population: Population) -> list[Hashable]:
    """Return the names of the log's traits whose mix is not the population's."""
    if not log.traits or population.is_of(log):
        return []
    traits = [trait for trait in log.traits if trait.name in population.columns]
    return [
        trait.name
        for trait in traits
        if _chance_of_the_gap(trait, log, population) < _FALSE_ALARM_RATE / len(traits)
    ]


def _chance_of_the_gap(trait: Column, log: Sample, population: Population) -> float:
    """Return the p-value of Pearson's test."""
    cells = None
    is_discrete = trait.labels or population.columns[trait.name].labels
    if is_discrete or value_codes(trait, _FEW_VALUES):
        cells = in_levels(trait, log, population)
    if not (cells or is_discrete):
        cells = in_bands(trait, population, _BANDS)
    if not cells:
        return 0.0
    own, count = Population.of_sample(log), cells.own.n_levels
    ours = own.shares(cells.own.values, count)
    theirs = population.shares(cells.other.values % (count + 1), count)
    noise = own.share_noise + population.share_noise
    # The smaller table has the larger noise, and so the less say in what both would share.
    pooled = (ours * population.share_noise + theirs * own.share_noise) / noise
    seen = ours > 0
    statistic = np.sum((ours - theirs)[seen] ** 2 / np.maximum(pooled[seen], noise / count)) / noise
    return float(special.chdtrc(max(seen.sum() - 1, 1), statistic))
