"""A check that the log does not hold the experiment's own rows.

Trees that saw a row's outcome take its noise for signal, and the gain is then overstated. Equal
rows prove nothing, since people can look alike or come twice. But a randomised arm cannot follow
the arm that the log records for the same X, unless it is the same assignment.
"""

import numpy as np
import pandas as pd

from repairkit.uplift.experiment import Experiment
from repairkit.validation import Array

#: In standard errors. A separate log passes it about once in 100,000 experiments.
_MOST_AGREEMENT = 4.3


class LoggedArms:
    """How much more often than the others the log treated the people with each X."""

    def __init__(self, people: Array, treated: Array) -> None:
        self._leanings = pd.Series(treated - treated.mean()).groupby(_hashes(people)).mean()

    def require_separate(self, people: Array, experiment: Experiment) -> None:
        """Refuse an experiment whose arms the log already knows."""
        leanings = self._leanings.reindex(_hashes(people), fill_value=0.0).to_numpy()
        agreement = experiment.totals(leanings * experiment.surprise)
        # The measured variance allows for clusters, and the known one for a rare arm.
        known = (experiment.shares * leanings) ** 2 @ (experiment.chance * (1 - experiment.chance))
        if agreement.sum() > _MOST_AGREEMENT * np.sqrt(max(agreement @ agreement, known)):
            raise ValueError(
                "The log seems to hold rows of the experiment: people with the same X have the "
                "same arm in both, far more often than chance allows. That would overstate the "
                "gain. Take the experiment's rows out of the log."
            )


def _hashes(people: Array) -> np.typing.NDArray[np.uint64]:
    return np.asarray(pd.util.hash_pandas_object(pd.DataFrame(people, copy=False), index=False))
