"""A check that the rows which a model learned from are not the experiment's own.

A model that saw a row's outcome takes its noise for signal, and the gain is then overstated. Equal
rows prove nothing, since people can look alike or come twice. But a randomised arm cannot follow
the arm that was recorded earlier for the same X, unless it is the same assignment.
"""

import numpy as np
import pandas as pd

from repairkit.uplift.experiment import Experiment
from repairkit.validation import Array

#: In standard errors. A separate sample passes it about once in 100,000 experiments.
_MOST_AGREEMENT = 4.3


class KnownArms:
    """How much more often than the others a sample treated the people with each X."""

    def __init__(self, people: Array, treated: Array) -> None:
        self._leanings = pd.Series(treated - treated.mean()).groupby(_hashes(people)).mean()

    def overlaps(self, people: Array, experiment: Experiment) -> bool:
        """Return whether the sample already knows the experiment's arms."""
        leanings = self._leanings.reindex(_hashes(people), fill_value=0.0).to_numpy()
        agreement = experiment.totals(leanings * experiment.surprise)
        # The measured variance allows for clusters, and the known one for a rare arm.
        known = (experiment.shares * leanings) ** 2 @ (experiment.chance * (1 - experiment.chance))
        return bool(agreement.sum() > _MOST_AGREEMENT * np.sqrt(max(agreement @ agreement, known)))


def _hashes(people: Array) -> np.typing.NDArray[np.uint64]:
    # With no columns, everyone is alike.
    table = pd.DataFrame(people if people.size else np.zeros(len(people)), copy=False)
    return np.asarray(pd.util.hash_pandas_object(table, index=False))
