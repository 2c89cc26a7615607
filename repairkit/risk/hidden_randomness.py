"""Signs that a rule has randomness of its own, which a rare coin would not show in its answers."""

import pickle
import random
from typing import Any

import numpy as np

from repairkit.fingerprint import Fingerprint


def global_random_states() -> tuple[Any, ...]:
    """Return the states of Python's and NumPy's global generators."""
    _, key, *position = np.random.get_state()  # noqa: NPY002
    return random.getstate(), np.asarray(key).tobytes(), position


class RandomSources:
    """The generators that a rule can reach, the global ones included, as they stand now."""

    def __init__(self, rule: Fingerprint) -> None:
        reached = rule.reached
        self._numpy = [each for each in reached if isinstance(each, np.random.BitGenerator)]
        self._python = [each for each in reached if isinstance(each, random.Random)]
        self._before = self._states()

    def were_used(self) -> bool:
        """Return whether any of them has moved on since."""
        return self._states() != self._before

    def _states(self) -> list[Any]:
        python = [each.getstate() for each in self._python]
        numpy = [pickle.dumps(each.state) for each in self._numpy]
        return [global_random_states(), python, numpy]
