import numpy as np
import pytest

from repairkit.policies import Query


def _restless(history):
    """Use every freedom: doses, interleaving, blocks, memory, chance and stopping."""
    if history.step == 0:
        is_eager = history.rng.random(history.size) < 0.5
        return Query(observational=2, diagnostic=2, dose=0.5, memory=is_eager)
    shift = history.experimental_coef - history.reference
    goes_on = np.abs(shift) < 1.5 * history.experimental_se
    is_noisy = history.experimental_variance > history.observational_variance
    return Query(
        observational=goes_on * np.where(history.observational_coef > 0, 2, 0),
        cheap=goes_on * is_noisy * 2,
        diagnostic=goes_on * np.where(history.memory, 3, 1),
        dose=np.where(np.abs(shift) < 0.2, 0.0, np.tanh(2 * shift)),
        memory=history.memory,
    )


@pytest.fixture
def restless():
    return _restless
